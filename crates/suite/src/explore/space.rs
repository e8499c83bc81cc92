//! The space of answers: what can be set, and what the trials have shown of it so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use jigworks_template::{Answers, Value};

/// One thing that can be set: a question, or one item of a question with several choices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Knob {
    pub question: usize,
    pub item: Option<Setting>,
}

/// A value as JSON, which can be sorted and hashed. The empty one leaves a text at its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Setting(Arc<str>);

impl Setting {
    pub fn of(value: &Value) -> Self {
        Self(serde_json::to_string(value).unwrap_or_default().into())
    }

    pub fn flag(is_on: bool) -> Self {
        Self(if is_on { "true" } else { "false" }.into())
    }

    pub fn value(&self) -> Option<Value> {
        serde_json::from_str(&self.0).ok()
    }
}

/// An answer set: the knobs that are not at their defaults.
pub(super) type Picks = BTreeMap<Knob, Setting>;

/// What a case's answers say about a knob.
pub(super) fn setting_in(answers: &Answers, name: &str, knob: &Knob) -> Option<Setting> {
    let value = answers.get(name)?;
    Some(match &knob.item {
        None => Setting::of(value),
        Some(item) => Setting::flag(
            value
                .as_array()?
                .iter()
                .any(|one| Setting::of(one) == *item),
        ),
    })
}

/// A knob as one answer set met it.
#[derive(Clone, Debug)]
pub(super) struct Asked {
    pub knob: Knob,
    /// The default comes first.
    pub options: Vec<Setting>,
    pub chosen: Setting,
    /// Its default is empty text, which few people leave as it is.
    pub is_blank: bool,
}

/// One setting of one knob.
#[derive(Clone, Debug)]
pub(super) struct Level {
    pub knob: Knob,
    pub setting: Setting,
    /// The fewest known picks under which it is offered.
    pub gate: Picks,
}

/// Questions come and go with other answers, so the space is learnt as the search goes.
#[derive(Debug, Default)]
pub(super) struct Atlas {
    pub levels: Vec<Level>,
    /// Indices into `levels`.
    pub knobs: BTreeMap<Knob, Vec<usize>>,
    /// A filling for each text whose default is empty.
    pub filled: Picks,
    /// For each branch, the fewest known picks that take it.
    pub witnesses: Vec<Option<Arc<Picks>>>,
}

impl Atlas {
    pub fn new(branches: usize) -> Self {
        Self {
            witnesses: vec![None; branches],
            ..Self::default()
        }
    }

    /// Learns what was offered, and gives the levels that were chosen.
    pub fn learn(&mut self, picks: &Picks, asked: &[Asked]) -> Vec<usize> {
        let mut chosen = Vec::with_capacity(asked.len());
        for Asked {
            knob,
            options,
            chosen: setting,
            is_blank,
        } in asked
        {
            let earlier = || {
                picks
                    .iter()
                    .take_while(|(other, _)| other.question < knob.question)
            };
            let gate = || {
                earlier()
                    .map(|(knob, setting)| (knob.clone(), setting.clone()))
                    .collect()
            };
            let gate_size = earlier().count();
            let known = self.knobs.entry(knob.clone()).or_default();
            for (position, option) in options.iter().enumerate() {
                let nearby = known.get(position).into_iter().chain(&*known);
                let found = nearby
                    .copied()
                    .find(|&index| self.levels[index].setting == *option);
                let index = found.unwrap_or_else(|| {
                    let (knob, setting) = (knob.clone(), option.clone());
                    self.levels.push(Level {
                        knob,
                        setting,
                        gate: gate(),
                    });
                    known.push(self.levels.len() - 1);
                    self.levels.len() - 1
                });
                if gate_size < self.levels[index].gate.len() {
                    self.levels[index].gate = gate();
                }
                if option == setting {
                    chosen.push(index);
                }
            }
            if let Some(filling) = options.get(1).filter(|_| *is_blank) {
                self.filled
                    .entry(knob.clone())
                    .or_insert_with(|| filling.clone());
            }
        }
        chosen
    }

    /// Gives whether a branch was taken for the first time.
    pub fn witness(&mut self, picks: &Arc<Picks>, taken: &[usize]) -> bool {
        let mut is_new = false;
        for &branch in taken {
            let known = &mut self.witnesses[branch];
            is_new |= known.is_none();
            if known.as_ref().is_none_or(|known| picks.len() < known.len()) {
                *known = Some(Arc::clone(picks));
            }
        }
        is_new
    }

    /// `base` with these levels set, and with what it takes for them to be offered.
    pub fn setting(&self, base: &Picks, levels: &[usize]) -> Picks {
        let levels = || levels.iter().map(|&index| &self.levels[index]);
        let mut picks = base.clone();
        picks.extend(levels().flat_map(|level| level.gate.clone()));
        picks.extend(levels().map(|level| (level.knob.clone(), level.setting.clone())));
        picks
    }

    /// How many answer sets there would be if every question were always asked.
    pub fn size(&self) -> u64 {
        let sizes = self.knobs.values().map(|levels| levels.len() as u64);
        sizes.fold(1, u64::saturating_mul)
    }
}
