//! Answer sets that between them hold every pair of settings.

use serde::Serialize;

use super::space::Atlas;

/// Beyond this many settings, their pairs are not tracked.
const MOST_LEVELS: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PairCount {
    pub covered: usize,
    /// Without those that the questions' conditions rule out.
    pub total: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Covered,
    /// Asked for more than once, and never given.
    Impossible,
}

pub(super) struct Pairs {
    size: usize,
    states: Vec<State>,
}

impl Pairs {
    pub fn new(atlas: &Atlas) -> Self {
        let size = atlas.levels.len().min(MOST_LEVELS);
        let mut states = vec![State::Open; size * size];
        for levels in atlas.knobs.values() {
            let known = || levels.iter().filter(|&&level| level < size);
            for first in known() {
                known().for_each(|second| states[first * size + second] = State::Impossible);
            }
        }
        Self { size, states }
    }

    pub fn cover(&mut self, levels: &[usize]) {
        let known = || levels.iter().filter(|&&level| level < self.size);
        for first in known() {
            for second in known().filter(|&second| second != first) {
                self.states[first * self.size + second] = State::Covered;
            }
        }
    }

    pub fn is_open(&self, [first, second]: [usize; 2]) -> bool {
        first.max(second) < self.size && self.states[first * self.size + second] == State::Open
    }

    pub fn give_up(&mut self, [first, second]: [usize; 2]) {
        self.states[first * self.size + second] = State::Impossible;
        self.states[second * self.size + first] = State::Impossible;
    }

    pub fn all(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let size = self.size;
        (0..size).flat_map(move |first| (first + 1..size).map(move |second| [first, second]))
    }

    /// For each knob that `fixed` leaves free, the level that closes the most open pairs.
    pub fn fill(&self, atlas: &Atlas, fixed: [usize; 2], random: &mut fastrand::Rng) -> Vec<usize> {
        let mut chosen = fixed.to_vec();
        for levels in atlas
            .knobs
            .values()
            .filter(|levels| !fixed.iter().any(|level| levels.contains(level)))
        {
            let gain = |&level: &usize| {
                chosen
                    .iter()
                    .filter(|&&other| self.is_open([level, other]))
                    .count()
            };
            let best = levels
                .iter()
                .copied()
                .max_by_key(|level| (gain(level), random.u32(..)));
            chosen.extend(best);
        }
        chosen
    }

    pub fn count(&self) -> PairCount {
        let count = |state| self.states.iter().filter(|&&other| other == state).count() / 2;
        let covered = count(State::Covered);
        PairCount {
            covered,
            total: covered + count(State::Open),
        }
    }
}
