//! Branch coverage: the outcomes that a template has, and those that a rendering took.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use minijinja::{Environment, State};

/// The filter that records an outcome. It gives the empty string, which prints nothing and is false.
pub const PROBE: &str = "__took";

/// One way that a conditional can go.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Branch {
    pub path: String,
    /// Counted from 1. A conditional in a path is on line 1.
    pub line: usize,
    /// The conditional's number within its file, shared by its outcomes.
    pub block: usize,
    /// Such as `if: true`, `elif: false`, `for: empty` or `when: true`.
    pub outcome: String,
}

/// The ids of the outcomes that were taken.
#[derive(Debug, Default)]
pub struct Taken(Vec<bool>);

impl Taken {
    pub fn insert(&mut self, id: usize) {
        if id >= self.0.len() {
            self.0.resize(id + 1, false);
        }
        self.0[id] = true;
    }

    pub fn contains(&self, id: usize) -> bool {
        self.0.get(id) == Some(&true)
    }
}

/// Hands out ids as texts are compiled, on any thread.
#[derive(Debug, Default)]
pub struct Probes(Mutex<Registry>);

#[derive(Debug, Default)]
struct Registry {
    branches: Vec<Branch>,
    first_ids: HashMap<Branch, usize>,
}

impl Probes {
    /// The id of the first branch; the others follow. Branches that are known keep their ids.
    pub fn register(&self, branches: Vec<Branch>) -> usize {
        let Some(first) = branches.first().cloned() else {
            return 0;
        };
        let registry = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *registry.first_ids.entry(first).or_insert_with(|| {
            let id = registry.branches.len();
            registry.branches.extend(branches);
            id
        })
    }

    /// Each branch with its id, in an order that does not depend on threads.
    pub fn sorted(&self) -> Vec<(usize, Branch)> {
        let registry = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut branches: Vec<_> = registry.branches.iter().cloned().enumerate().collect();
        branches.sort_by(|(left_id, left), (right_id, right)| {
            (&left.path, left.line, left.block, left_id).cmp(&(
                &right.path,
                right.line,
                right.block,
                right_id,
            ))
        });
        branches
    }
}

/// What one call of the engine recorded: each probe's number, and the partial that it is in.
#[derive(Default)]
pub struct Hits(pub rustc_hash::FxHashSet<(Option<usize>, usize)>);

pub fn install(environment: &mut Environment<'_>) {
    environment.add_filter(
        PROBE,
        |state: &mut State, number: usize, partial: Option<usize>| {
            state
                .get_or_insert_extension_with(Hits::default)
                .0
                .insert((partial, number));
            ""
        },
    );
}
