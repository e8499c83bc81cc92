//! Taking both ways of a branch whose condition is unknown, and joining what they did.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::statement::Flow;
use super::value::{Dict, DictId, Doubt, Entry, Item, List, ListId, Value};
use super::{Machine, Outcome, Raise};

/// One mutation, kept while it may yet prove conditional.
pub(super) enum Change {
    Entry(DictId, Rc<str>, Option<Entry>),
    /// The list grew from this length.
    Growth(ListId, usize),
}

/// A moment of evaluation. Containers made after it belong to the branch and need no joining.
#[derive(Clone, Copy)]
struct Mark {
    journal: usize,
    dicts: usize,
    lists: usize,
}

/// A `return`, `break` or `continue` that may have been taken: what follows it is conditional.
pub(super) struct Pending {
    mark: Mark,
    doubt: Doubt,
    pub exit: Flow,
}

type Writes = IndexMap<(DictId, Rc<str>), Option<Entry>, FxBuildHasher>;

/// What one way of a branch did, already undone.
struct Way {
    end: Outcome<Flow>,
    writes: Writes,
    exits: Vec<(Flow, Doubt)>,
}

impl Machine<'_> {
    /// The one place where a dictionary entry changes. `None` removes it.
    pub(super) fn write(&mut self, dict: DictId, key: Rc<str>, entry: Option<Entry>) {
        let old = self.replace(dict, key.clone(), entry);
        if !self.is_certain() {
            self.journal.push(Change::Entry(dict, key, old));
        }
    }

    fn replace(&mut self, dict: DictId, key: Rc<str>, entry: Option<Entry>) -> Option<Entry> {
        let entries = &mut self.heap.dicts[dict].entries;
        if let Some(entry) = entry {
            entries.insert(key, entry)
        } else {
            let (position, _, old) = entries.shift_remove_full(&key)?;
            self.spent += (entries.len() - position) / 16;
            Some(old)
        }
    }

    pub(super) fn push(&mut self, list: ListId, item: Item) {
        if !self.is_certain() {
            self.journal
                .push(Change::Growth(list, self.heap.lists[list].items.len()));
        }
        self.heap.lists[list].items.push(item);
    }

    fn mark(&mut self) -> Mark {
        if self.is_certain() {
            self.journal.clear();
        }
        Mark {
            journal: self.journal.len(),
            dicts: self.heap.dicts.len(),
            lists: self.heap.lists.len(),
        }
    }

    /// Takes back dictionary changes since the mark and returns them; list growth is only doubted.
    fn undo(&mut self, mark: Mark, doubt: Doubt) -> Writes {
        let mut writes = Writes::default();
        let mut kept = Vec::new();
        for change in self
            .journal
            .split_off(mark.journal.min(self.journal.len()))
            .into_iter()
            .rev()
        {
            match change {
                Change::Entry(dict, key, old) if dict < mark.dicts => {
                    let new = self.replace(dict, key.clone(), old);
                    writes.entry((dict, key)).or_insert(new);
                }
                Change::Growth(list, length) if list < mark.lists => {
                    if let Some(item) = self.heap.lists[list].items.get_mut(length) {
                        item.doubt.get_or_insert(doubt);
                    }
                    kept.push(change);
                }
                _ => {}
            }
        }
        self.journal.extend(kept);
        writes.reverse();
        writes
    }

    fn take_way(&mut self, doubt: Doubt, run: impl FnOnce(&mut Self) -> Outcome<Flow>) -> Way {
        let (mark, outer) = (self.mark(), self.pending.len());
        self.forks += 1;
        let end = run(self);
        let exits = self.settle(outer, |_| true);
        self.forks -= 1;
        Way {
            end,
            writes: self.undo(mark, doubt),
            exits,
        }
    }

    /// Runs code that may not run.
    pub(super) fn maybe(
        &mut self,
        doubt: Option<Doubt>,
        run: impl FnOnce(&mut Self) -> Outcome<Flow>,
    ) -> Outcome<Flow> {
        match doubt {
            Some(doubt) => self.fork(doubt, run, |_| Ok(Flow::Next)),
            None => run(self),
        }
    }

    /// Works out a value in code that may not run; `None` if that code would raise.
    pub(super) fn perhaps<T>(
        &mut self,
        doubt: Option<Doubt>,
        run: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        let mut value = None;
        self.maybe(doubt, |machine| {
            value = Some(run(machine)?);
            Ok(Flow::Next)
        })?;
        Ok(value)
    }

    /// Runs both of two alternatives.
    pub(super) fn fork(
        &mut self,
        doubt: Doubt,
        first: impl FnOnce(&mut Self) -> Outcome<Flow>,
        second: impl FnOnce(&mut Self) -> Outcome<Flow>,
    ) -> Outcome<Flow> {
        let mut first = self.take_way(doubt, first);
        let mut second = self.take_way(doubt, second);
        self.spend(first.writes.len() + second.writes.len())?;
        if [&first, &second]
            .iter()
            .any(|way| matches!(way.end, Err(Raise::Exhausted)))
        {
            return Err(Raise::Exhausted);
        }
        // `first` becomes the way that gets further.
        if reach(&second.end) > reach(&first.end) {
            std::mem::swap(&mut first, &mut second);
        }
        // A module that refuses to load on some machines, and whose importer is ready for that.
        if first.end.is_ok()
            && matches!(second.end, Err(Raise::Explicit))
            && self.handlers > 0
            && self.active.is_empty()
            && self.may_fail(doubt.site, || doubt.why.to_owned())
        {
            return second.end;
        }
        let mut end = first.end;
        let mut exits = first.exits;
        match second.end {
            // A way that raises is a check that a working install passes.
            Err(_) => second.writes.clone_from(&first.writes),
            Ok(Flow::Next) => {}
            Ok(Flow::Return(value)) if matches!(end, Ok(Flow::Return(_))) => {
                if let Ok(Flow::Return(other)) = &mut end {
                    *other = self.join(other, &value, doubt);
                }
            }
            Ok(exit) => {
                if matches!(exit, Flow::Return(_)) {
                    let locals = self.heap.scopes[self.frame.scope].names;
                    second.writes.retain(|(dict, _), _| *dict != locals);
                    let own = first.writes.iter().filter(|((dict, _), _)| *dict == locals);
                    second
                        .writes
                        .extend(own.map(|(key, entry)| (key.clone(), entry.clone())));
                }
                exits.push((exit, doubt));
            }
        }
        self.merge(first.writes, second.writes, doubt);
        for (exit, doubt) in exits.into_iter().chain(second.exits) {
            self.defer(exit, doubt);
        }
        end
    }

    fn defer(&mut self, exit: Flow, doubt: Doubt) {
        let mark = self.mark();
        self.pending.push(Pending { mark, doubt, exit });
    }

    /// Ends the reach of the possible exits from position `outer` on. Those that `ends_here`
    /// accepts are returned; the others stay pending.
    pub(super) fn settle(
        &mut self,
        outer: usize,
        ends_here: impl Fn(&Flow) -> bool,
    ) -> Vec<(Flow, Doubt)> {
        let mut exits = Vec::new();
        while self.pending.len() > outer {
            let Some(pending) = self.pending.pop() else {
                break;
            };
            let writes = self.undo(pending.mark, pending.doubt);
            self.merge(writes, Writes::default(), pending.doubt);
            exits.push((pending.exit, pending.doubt));
        }
        let (ended, mut rest): (Vec<_>, Vec<_>) =
            exits.into_iter().partition(|(exit, _)| ends_here(exit));
        // One possible exit of each kind says all there is to say, and keeps loops linear.
        rest.dedup_by(|(exit, doubt), (kept, _)| match (exit, kept) {
            (Flow::Return(value), Flow::Return(kept)) => {
                *kept = self.join(kept, value, *doubt);
                true
            }
            (exit, kept) => exit == kept,
        });
        for (exit, doubt) in rest {
            self.defer(exit, doubt);
        }
        ended
    }

    /// Arrives where a `continue` or `break` leads. If one may have been taken, evaluation goes on
    /// from here, and the way in which the rest ended is only one possibility.
    pub(super) fn absorb(
        &mut self,
        outer: usize,
        jump: &Flow,
        end: Outcome<Flow>,
    ) -> Outcome<Flow> {
        let jumps = self.settle(outer, |exit| exit == jump);
        match (end, jumps.first()) {
            (Ok(exit), _) if exit == *jump || exit == Flow::Next => {}
            (end @ Err(Raise::Exhausted), _) | (end, None) => return end,
            (Ok(exit), Some((_, doubt))) => self.defer(exit, *doubt),
            (Err(_), Some(_)) => {}
        }
        Ok(Flow::Next)
    }

    fn merge(&mut self, first: Writes, mut second: Writes, doubt: Doubt) {
        let mut pairs: Vec<_> = first
            .into_iter()
            .map(|(place, entry)| (second.swap_remove(&place), place, entry))
            .collect();
        pairs.extend(
            second
                .into_iter()
                .map(|(place, entry)| (None, place, entry)),
        );
        for (other, (dict, key), entry) in pairs {
            let other = other.unwrap_or_else(|| self.heap.dicts[dict].entries.get(&key).cloned());
            let joined = self.join_entries(entry, other, doubt);
            self.write(dict, key, joined);
        }
    }

    fn join_entries(
        &mut self,
        one: Option<Entry>,
        other: Option<Entry>,
        doubt: Doubt,
    ) -> Option<Entry> {
        match (one, other) {
            (Some(mut one), Some(other)) => {
                one.item.value = self.join(&one.item.value, &other.item.value, doubt);
                one.item.doubt = one.item.doubt.or(other.item.doubt);
                Some(one)
            }
            (Some(mut only), None) | (None, Some(mut only)) => {
                only.item.doubt.get_or_insert(doubt);
                Some(only)
            }
            (None, None) => None,
        }
    }

    /// A value that stands for either of two.
    pub(super) fn join(&mut self, one: &Value, other: &Value, doubt: Doubt) -> Value {
        if one == other {
            return one.clone();
        }
        self.depth += 1;
        let joined = match (one, other) {
            _ if self.spend(1).is_err() => Value::Unknown(doubt.site),
            (Value::Dict(one), Value::Dict(other)) => self.join_dicts(*one, *other, doubt),
            (Value::List(one), Value::List(other)) => self.join_lists(*one, *other, doubt),
            (Value::Unknown(site), _) | (_, Value::Unknown(site)) => Value::Unknown(*site),
            _ => {
                if self.may_register(one) || self.may_register(other) {
                    self.trace.gaps.push(doubt);
                }
                Value::Unknown(doubt.site)
            }
        };
        self.depth -= 1;
        joined
    }

    fn join_dicts(&mut self, one: DictId, other: DictId, doubt: Doubt) -> Value {
        let (one, mut other) = (self.heap.dicts[one].clone(), self.heap.dicts[other].clone());
        self.spent += one.entries.len() + other.entries.len();
        let mut joined = Dict {
            open: one.open.or(other.open),
            ..Dict::default()
        };
        for (key, entry) in one.entries {
            let entry = self.join_entries(Some(entry), other.entries.swap_remove(&key), doubt);
            joined.entries.extend(entry.map(|entry| (key, entry)));
        }
        for (key, entry) in other.entries {
            let entry = self.join_entries(Some(entry), None, doubt);
            joined.entries.extend(entry.map(|entry| (key, entry)));
        }
        self.heap.dicts.push(joined);
        Value::Dict(self.heap.dicts.len() - 1)
    }

    fn join_lists(&mut self, one: ListId, other: ListId, doubt: Doubt) -> Value {
        let (mut one, other) = (self.heap.lists[one].clone(), self.heap.lists[other].clone());
        self.spent += one.items.len() + other.items.len();
        let pairs = one.items.iter().zip(&other.items);
        if one.shape == super::value::Shape::Tuple && one.items.len() == other.items.len() {
            for (item, other) in one.items.iter_mut().zip(&other.items) {
                item.value = self.join(&item.value, &other.value, doubt);
            }
        } else {
            let shared = pairs
                .take_while(|(one, other)| one.value == other.value)
                .count();
            one.items.extend_from_slice(&other.items[shared..]);
            for item in &mut one.items[shared..] {
                item.doubt.get_or_insert(doubt);
            }
        }
        self.heap.list(List {
            open: one.open.or(other.open),
            ..one
        })
    }
}

fn reach(end: &Outcome<Flow>) -> u8 {
    match end {
        Err(_) => 0,
        Ok(Flow::Return(_)) => 1,
        Ok(Flow::Break) => 2,
        Ok(Flow::Continue) => 3,
        Ok(Flow::Next) => 4,
    }
}
