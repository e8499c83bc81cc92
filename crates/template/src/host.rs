//! What the machine and its user supply: the cache, settings, trust and answers to prompts.

use std::path::Path;

use jigworks_git::cache::Cache;
use jigworks_git::url;
use jigworks_harness::{Diagnostic, Result};

use crate::{Choice, Question, UserConfig, Value};

pub struct Host {
    pub cache: Cache,
    pub user: UserConfig,
    /// `--trust` was given.
    pub trust: bool,
    /// `None` when nothing may be asked.
    pub prompter: Option<Box<dyn Prompter>>,
}

impl Host {
    /// A host that has no settings, trusts nothing and asks nothing.
    pub fn unattended(cache: Cache) -> Self {
        Self {
            cache,
            user: UserConfig::default(),
            trust: false,
            prompter: None,
        }
    }

    pub fn trusts(&self, source: &str, folder: Option<&Path>) -> bool {
        self.trust || self.user.trusts(source, folder)
    }

    /// Whether a parent or child template may be fetched. Local ones always may.
    pub(crate) fn consent_to_template(&self, source: &str, may_ask: bool) -> Result<Consent> {
        match &self.prompter {
            _ if !url::is_url(source) || self.trusts(source, None) => Ok(Consent::Allow),
            Some(prompter) if may_ask => {
                prompter.consent(&format!("the template {}", url::redacted(source)))
            }
            _ => Ok(Consent::Skip),
        }
    }
}

pub(crate) const HOW_TO_TRUST: &str =
    "pass --trust, or list the template under `[trust] templates` in ~/.config/git-tpl/config.toml";

/// Asks the user. The command line implements it, since a library does not prompt.
pub trait Prompter: Send + Sync {
    fn ask(&self, prompt: &Prompt<'_>) -> Result<Value>;

    /// Shows a template's words before its questions.
    fn introduce(&self, _words: &str) {}

    /// Asks whether something may be fetched from the network.
    fn consent(&self, what: &str) -> Result<Consent>;
}

pub struct Prompt<'a> {
    pub question: &'a Question,
    pub choices: &'a [Choice],
    /// What Enter accepts.
    pub prefill: Option<&'a Value>,
    /// Why the last answer was refused.
    pub problem: Option<&'a Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Allow,
    Skip,
    Abort,
}
