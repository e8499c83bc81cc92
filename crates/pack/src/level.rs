//! The levels of a run, in their one order.

use std::fmt;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Syntax,
    Coverage,
    Warnings,
    Hazards,
    Install,
    Registration,
    Javascript,
    Instantiation,
    StaticCapture,
    Validation,
    ExecutionLight,
    Execution,
    Custom,
}

impl Level {
    pub const ALL: [Self; 13] = [
        Self::Syntax,
        Self::Coverage,
        Self::Warnings,
        Self::Hazards,
        Self::Install,
        Self::Registration,
        Self::Javascript,
        Self::Instantiation,
        Self::StaticCapture,
        Self::Validation,
        Self::ExecutionLight,
        Self::Execution,
        Self::Custom,
    ];

    /// What runs when the config lists no levels.
    pub const DEFAULT: [Self; 7] = [
        Self::Syntax,
        Self::Install,
        Self::Registration,
        Self::Instantiation,
        Self::StaticCapture,
        Self::Validation,
        Self::Execution,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Coverage => "coverage",
            Self::Warnings => "warnings",
            Self::Hazards => "hazards",
            Self::Install => "install",
            Self::Registration => "registration",
            Self::Javascript => "javascript",
            Self::Instantiation => "instantiation",
            Self::StaticCapture => "static_capture",
            Self::Validation => "validation",
            Self::ExecutionLight => "execution_light",
            Self::Execution => "execution",
            Self::Custom => "custom",
        }
    }

    /// The level of this name, in which `-` equals `_`.
    pub fn find(name: &str) -> Option<Self> {
        let name = name.replace('-', "_");
        Self::ALL.into_iter().find(|level| level.name() == name)
    }

    /// The levels that have to run before this one.
    pub fn needs(self) -> &'static [Self] {
        match self {
            Self::Syntax | Self::Coverage | Self::Warnings | Self::Hazards | Self::Install => &[],
            Self::Registration | Self::Instantiation => &[Self::Install],
            _ => &[Self::Install, Self::Registration],
        }
    }

    /// Whether [`crate::Pack::check`] gives its verdict.
    pub fn is_static(self) -> bool {
        self < Self::Install || self == Self::Javascript
    }

    /// Whether it works on workflows, and so can be a lane's `terminal`.
    pub fn is_terminal(self) -> bool {
        (Self::StaticCapture..=Self::Execution).contains(&self)
    }

    pub fn executes(self) -> bool {
        matches!(self, Self::ExecutionLight | Self::Execution)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
