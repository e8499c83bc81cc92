//! A configured Jinja: a dialect, the partials, and what counts as an error.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jigworks_harness::{Diagnostic, Result};
use minijinja::{Environment, UndefinedBehavior, Value};
use rustc_hash::FxHashMap;

use super::error::{EXPRESSION, failure};
use super::program::{Origin, Text};
use super::{Dialect, Probes, probes};

/// One step, or 64 bytes of text, costs one.
const FUEL: u64 = 4_000_000;
/// The filter that refuses an undefined value whose name the template never declares.
pub(super) const DECLARED: &str = "__declared";
/// Starts the engine's name for a piece, which no file can have.
const PIECE: char = '\0';

/// The names that a template declares. A table with fixed members has each as `table.member`.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub declared: BTreeSet<String>,
    /// The tables with fixed members.
    pub closed: Vec<&'static str>,
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        let is_jinjas = matches!(
            name,
            "loop" | "self" | "super" | "caller" | "range" | "dict" | "namespace" | "debug"
        );
        is_jinjas || self.closed.contains(&name) || self.declared.contains(name)
    }

    /// The dotted name, if the table is known not to have that member.
    pub fn missing_member(&self, table: &str, member: &str) -> Option<String> {
        self.closed
            .contains(&table)
            .then(|| format!("{table}.{member}"))
            .filter(|name| !self.has(name))
    }

    pub fn undeclared(&self, code: &'static str, name: &str) -> Diagnostic {
        Diagnostic::error(code, format!("the template never declares `{name}`"))
            .with_help("declare it, or guard it with `is defined` or `| default(…)`")
            .suggesting(name, &self.declared)
    }
}

/// A file that others include, import or extend.
#[derive(Clone, Debug)]
pub struct Partial {
    pub path: String,
    pub text: Arc<Vec<u8>>,
}

/// Finds a partial by the name that a template uses for it.
pub type Partials = Arc<dyn Fn(&str) -> Option<Partial> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Settings {
    pub undefined: UndefinedBehavior,
    /// When given, using any other name is an error.
    pub names: Option<Arc<Names>>,
    pub partials: Option<Partials>,
    pub probes: Option<Arc<Probes>>,
}

pub struct Engine {
    pub(super) environment: Environment<'static>,
    pub(super) shared: Arc<Shared>,
}

/// What the engine's loader shares with the compiler.
pub(super) struct Shared {
    pub dialect: Arc<Dialect>,
    pub settings: Settings,
    store: Mutex<Store>,
}

#[derive(Default)]
struct Store {
    /// Lowered Jinja, each distinct text once.
    pieces: indexmap::IndexSet<Box<str>, rustc_hash::FxBuildHasher>,
    partial_ids: FxHashMap<String, usize>,
    verdicts: FxHashMap<String, bool>,
    /// The id of the first branch of each partial.
    first_branches: Vec<usize>,
}

impl Engine {
    pub fn new(dialect: Arc<Dialect>, settings: Settings) -> Self {
        let mut environment = Environment::new();
        (dialect.configure)(&mut environment);
        // Lowered Jinja has the default delimiters, whatever the template's are.
        environment.set_syntax(super::native::syntax());
        environment.set_undefined_behavior(settings.undefined);
        environment.set_fuel(Some(FUEL));
        environment.set_debug(true);
        environment.set_auto_reload(false);
        probes::install(&mut environment);
        super::jumps::install(&mut environment);
        if let Some(names) = settings.names.clone() {
            environment.add_filter(DECLARED, move |value: Value, name: &str| {
                if value.is_undefined() {
                    Err(failure(undeclared(&names, name)))
                } else {
                    Ok(value)
                }
            });
        }
        let shared = Arc::new(Shared {
            dialect,
            settings,
            store: Mutex::default(),
        });
        let loader = Arc::clone(&shared);
        environment.set_loader(move |name| loader.load(name).map_err(failure));
        Self {
            environment,
            shared,
        }
    }

    pub fn dialect(&self) -> &Dialect {
        &self.shared.dialect
    }

    /// Compiles a partial ahead of its use, so that its branches are known.
    pub fn prepare_partial(&self, name: &str) {
        // An error in it is reported when it is used.
        self.environment.get_template(name).ok();
    }

    pub fn has_partial(&self, name: &str) -> bool {
        self.shared.partial(name).is_some()
    }

    pub fn has_filter(&self, name: &str) -> bool {
        self.answers("filter", name)
    }

    pub fn has_test(&self, name: &str) -> bool {
        self.answers("test", name)
    }

    pub fn has_global(&self, name: &str) -> bool {
        self.environment.globals().any(|(global, _)| global == name)
    }

    fn answers(&self, test: &str, name: &str) -> bool {
        self.environment
            .empty_state()
            .perform_test(test, &[name.into()])
            .unwrap_or(false)
    }
}

fn undeclared(names: &Names, name: &str) -> Diagnostic {
    let mut error = names.undeclared(EXPRESSION, name);
    error
        .help
        .get_or_insert_default()
        .push_str(crate::LENIENT_HINT);
    error
}

pub(super) fn piece_name(id: usize) -> String {
    format!("{PIECE}{id}")
}

impl Shared {
    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id of each piece of lowered Jinja.
    pub fn intern<'a>(&self, pieces: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let known = &mut self.store().pieces;
        pieces
            .map(|piece| {
                known
                    .get_index_of(piece)
                    .unwrap_or_else(|| known.insert_full(piece.into()).0)
            })
            .collect()
    }

    pub fn piece_count(&self) -> usize {
        self.store().pieces.len()
    }

    pub fn first_branch_of(&self, partial: usize) -> usize {
        self.store().first_branches[partial]
    }

    /// A partial's text, and its id.
    pub fn partial(&self, name: &str) -> Option<Text> {
        let Partial { path, text } = self.settings.partials.as_ref()?(name)?;
        let store = &mut *self.store();
        let id = *store.partial_ids.entry(name.to_owned()).or_insert_with(|| {
            store.first_branches.push(0);
            store.first_branches.len() - 1
        });
        Some(Text {
            bytes: text,
            origin: Origin::Partial(path.into(), id),
        })
    }

    /// What `judge` says of a partial's text. The first verdict stands, so that a text is always cut alike.
    pub fn judge_partial(&self, name: &str, judge: impl FnOnce(&str) -> bool) -> bool {
        let known = self.store().verdicts.get(name).copied();
        known.unwrap_or_else(|| {
            let verdict = self
                .partial(name)
                .is_some_and(|text| str::from_utf8(&text.bytes).is_ok_and(judge));
            *self
                .store()
                .verdicts
                .entry(name.to_owned())
                .or_insert(verdict)
        })
    }

    fn load(&self, name: &str) -> Result<Option<String>> {
        if let Some(id) = name.strip_prefix(PIECE).and_then(|id| id.parse().ok()) {
            return Ok(self.store().pieces.get_index(id).map(ToString::to_string));
        }
        let Some(text) = self.partial(name) else {
            return Ok(None);
        };
        let mut lowered = text.lower(self, false)?;
        if let Origin::Partial(_, id) = text.origin {
            let first = text.register(self, &lowered);
            self.store().first_branches[id] = first;
        }
        Ok(Some(
            lowered.pieces.pop().map_or_default(|piece| piece.text),
        ))
    }
}
