//! Which answer sets are tried. Counts bound the work, never clocks, so every run is the same.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use jigworks_harness::interrupt;
use jigworks_template::{Kind, QuestionType, Value};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::chooser::Answered;
use super::explorer::{Explorer, Sighting};
use super::guide::{Guide, WHOLE_RENDERING};
use super::pairs::{PairCount, Pairs};
use super::space::{Atlas, Knob, Picks, Setting};
use super::texts;

/// About how many bytes of Jinja a search renders, which takes a few seconds.
const WORK: usize = 400_000_000;
const FEWEST_SETS: usize = 128;
const MOST_SAMPLED: usize = 2000;
const MOST_EXHAUSTED: usize = 4096;
const BATCH: usize = 256;

pub(super) struct Trial {
    pub picks: Arc<Picks>,
    levels: Vec<usize>,
    taken: Vec<usize>,
    pub sightings: Vec<Sighting>,
    is_ordinary: bool,
}

impl Trial {
    pub fn rendered(&self) -> bool {
        !matches!(self.sightings[..], [Sighting::Failure(_)])
    }
}

pub(super) struct Search<'a> {
    explorer: &'a Explorer<'a>,
    pub atlas: Atlas,
    pub trials: Vec<Trial>,
    seen: FxHashSet<Arc<Picks>>,
    random: fastrand::Rng,
    /// How many answer sets a phase may try.
    budget: usize,
    /// `None` if every combination was tried.
    pub pairs: Option<PairCount>,
    /// Whether the answer sets being tried have ordinary text only.
    is_ordinary: bool,
}

impl<'a> Search<'a> {
    pub fn run(explorer: &'a Explorer<'a>) -> Self {
        let template = explorer.template;
        let sizes = template
            .files()
            .iter()
            .map(|file| 500 + usize::from(file.is_templated) * file.bytes.len());
        let affordable = WORK / sizes.sum::<usize>().max(1);
        // Python's dialect of Jinja reuses nothing between files.
        let slowness = if template.kind == Kind::Native { 1 } else { 2 };
        let mut search = Self {
            explorer,
            atlas: Atlas::new(template.branches().len()),
            trials: Vec::new(),
            seen: FxHashSet::default(),
            random: fastrand::Rng::with_seed(1),
            budget: (affordable.min(MOST_SAMPLED) / slowness).max(FEWEST_SETS),
            pairs: None,
            is_ordinary: true,
        };
        search.try_all(vec![Picks::new()]);
        match search.enumerate(affordable.clamp(FEWEST_SETS, MOST_EXHAUSTED)) {
            Some(all) => search.try_all(all),
            None => search.sample(),
        }
        search.try_unusual_text();
        search
    }

    /// Every answer set, those nearest the defaults first, unless there are more than `limit`.
    fn enumerate(&self, limit: usize) -> Option<Vec<Picks>> {
        let (mut all, mut round) = (Vec::new(), vec![Picks::new()]);
        while !round.is_empty() {
            let mut next = Vec::new();
            for chunk in round.chunks(BATCH) {
                // Each set has one parent: itself without its last pick.
                let children = chunk.par_iter().flat_map_iter(|picks| {
                    let asked = self.explorer.answer(picks).asked;
                    let last = asked
                        .iter()
                        .rposition(|asked| picks.contains_key(&asked.knob));
                    let later = asked.into_iter().skip(last.map_or(0, |last| last + 1));
                    later.flat_map(move |asked| {
                        asked
                            .options
                            .into_iter()
                            .skip(1)
                            .map(move |option| with(picks, &asked.knob, option))
                    })
                });
                next.par_extend(children);
                if all.len() + round.len() + next.len() > limit {
                    return None;
                }
            }
            all.append(&mut round);
            round = next;
        }
        Some(all)
    }

    fn sample(&mut self) {
        let mut guide = Guide::new(self.explorer, WHOLE_RENDERING * self.budget / 2);
        let filled = self.atlas.filled.clone();
        let levels = 0..self.atlas.levels.len().min(self.budget / 4);
        let singles = levels.map(|level| self.atlas.setting(&filled, &[level]));
        self.try_all([filled.clone()].into_iter().chain(singles).collect());
        self.try_random(self.budget / 16);
        self.follow(&mut guide);
        let mut pairs = self.try_pairs();
        self.follow(&mut guide);
        self.try_random(self.budget.saturating_sub(self.trials.len()));
        self.follow(&mut guide);
        self.trials
            .iter()
            .for_each(|trial| pairs.cover(&trial.levels));
        self.pairs = Some(pairs.count());
    }

    fn follow(&mut self, guide: &mut Guide<'_>) {
        let found = guide.run(&mut self.atlas);
        self.try_all(found.into_iter().map(Arc::unwrap_or_clone).collect());
    }

    /// Half of them are near an answer set that took some branch, so that deep places get their share.
    fn try_random(&mut self, count: usize) {
        let Self { atlas, random, .. } = self;
        let sets = (0..count).map(|number| {
            let near = random
                .choice(&atlas.witnesses)
                .filter(|_| number % 2 == 1)
                .cloned()
                .flatten();
            let mut picks = near.as_deref().cloned().unwrap_or_default();
            for (knob, levels) in &atlas.knobs {
                if let Some(filling) = atlas.filled.get(knob).filter(|_| number % 4 < 2) {
                    picks.entry(knob.clone()).or_insert_with(|| filling.clone());
                } else if !picks.contains_key(knob) && (near.is_none() || random.bool()) {
                    picks.insert(
                        knob.clone(),
                        atlas.levels[levels[random.usize(..levels.len())]]
                            .setting
                            .clone(),
                    );
                }
            }
            picks
        });
        let sets = sets.collect();
        self.try_all(sets);
    }

    fn try_pairs(&mut self) -> Pairs {
        let mut pairs = Pairs::new(&self.atlas);
        self.trials
            .iter()
            .for_each(|trial| pairs.cover(&trial.levels));
        let mut sets = Vec::new();
        for pair @ [first, second] in pairs.all() {
            if sets.len() >= 2 * self.budget {
                break;
            }
            // A full set closes many pairs at once; a bare one has nothing that could hide the pair.
            for attempt in 0..4 {
                if !pairs.is_open(pair) {
                    break;
                }
                let rest = if attempt % 3 == 0 {
                    pairs.fill(&self.atlas, pair, &mut self.random)
                } else {
                    Vec::new()
                };
                let rest = rest.iter().map(|&level| &self.atlas.levels[level]);
                let base = rest
                    .map(|level| (level.knob.clone(), level.setting.clone()))
                    .collect();
                let order = if attempt < 2 { pair } else { [second, first] };
                let answered = self.explorer.answer(&self.atlas.setting(&base, &order));
                let levels = self.atlas.learn(&answered.picks, &answered.asked);
                if levels.contains(&first) && levels.contains(&second) {
                    pairs.cover(&levels);
                    sets.push(Arc::unwrap_or_clone(answered.picks));
                }
            }
            if pairs.is_open(pair) {
                pairs.give_up(pair);
            }
        }
        self.try_all(sets);
        pairs
    }

    /// On answer sets that between them take every branch: one kind of text in all answers at once,
    /// then in each alone, so that no fault hides another.
    fn try_unusual_text(&mut self) {
        let (mut together, mut alone) = (Vec::new(), Vec::new());
        let mut bases = self.covering();
        bases.insert(0, Arc::new(self.atlas.filled.clone()));
        for base in bases {
            let mut all = vec![(*base).clone(); texts::UNUSUAL.len()];
            for (question, default) in self.explorer.answer(&base).free {
                let knob = Knob {
                    question,
                    item: None,
                };
                let unusual = self.explorer.candidates[question]
                    .unusual
                    .iter()
                    .enumerate();
                let takes_prose = self.takes_prose(question, &default);
                for (kind, text) in
                    unusual.filter(|(kind, _)| takes_prose || *kind >= texts::UNUSUAL.len())
                {
                    alone.push(with(&base, &knob, Setting::of(text)));
                    if let Some(picks) = all.get_mut(kind) {
                        picks.insert(knob.clone(), Setting::of(text));
                    }
                }
            }
            together.append(&mut all);
        }
        self.is_ordinary = false;
        self.try_all(
            together
                .into_iter()
                .chain(alone)
                .take(self.budget / 2)
                .collect(),
        );
    }

    /// Nobody types prose in place of a number, an address, or an identifier that was worked out.
    fn takes_prose(&self, question: usize, default: &Value) -> bool {
        let question = &self.explorer.template.questions()[question];
        let formula = question.default.as_ref();
        let is_derived = formula.is_some_and(jigworks_template::Formula::is_expression);
        let is_prose =
            |text: &str| !texts::is_technical(text) && (!is_derived || text.contains(' '));
        match default {
            Value::String(text) => is_prose(text),
            _ => question.kind == QuestionType::List,
        }
    }

    /// A few answer sets that render, and between them take every branch that any did.
    pub fn covering(&self) -> Vec<Arc<Picks>> {
        let mut is_taken = vec![false; self.atlas.witnesses.len()];
        let rank = |index: usize, gain: usize| {
            let trial = &self.trials[index];
            (
                trial.is_ordinary,
                trial.sightings.is_empty(),
                gain,
                Reverse(trial.picks.len()),
                Reverse(index),
            )
        };
        let rendered = self
            .trials
            .iter()
            .enumerate()
            .filter(|(_, trial)| trial.rendered());
        let mut queue: BinaryHeap<_> = rendered
            .map(|(index, trial)| rank(index, trial.taken.len()))
            .collect();
        let mut chosen = Vec::new();
        // A gain only ever falls, so it is enough to bring the best one up to date.
        while let Some((_, _, claimed, _, Reverse(index))) = queue.pop() {
            let trial = &self.trials[index];
            let gain = trial
                .taken
                .iter()
                .filter(|&&branch| !is_taken[branch])
                .count();
            if gain == claimed && (gain > 0 || chosen.is_empty()) {
                trial
                    .taken
                    .iter()
                    .for_each(|&branch| is_taken[branch] = true);
                chosen.push(Arc::clone(&trial.picks));
            } else if gain > 0 {
                queue.push(rank(index, gain));
            }
        }
        chosen
    }

    #[expect(
        clippy::needless_pass_by_value,
        reason = "callers build the sets from `self`"
    )]
    fn try_all(&mut self, sets: Vec<Picks>) {
        let explorer = self.explorer;
        for chunk in sets.chunks(BATCH).take_while(|_| !interrupt::requested()) {
            let mut answered: Vec<Answered> = chunk
                .par_iter()
                .map(|picks| explorer.answer(picks))
                .collect();
            answered.retain(|answered| self.seen.insert(Arc::clone(&answered.picks)));
            let checked = answered
                .par_iter()
                .map(|answered| (explorer.check(&answered.render(None)), answered.taken()));
            for ((sightings, taken), answered) in
                checked.collect::<Vec<_>>().into_iter().zip(answered)
            {
                let levels = self.atlas.learn(&answered.picks, &answered.asked);
                self.atlas.witness(&answered.picks, &taken);
                let (picks, is_ordinary) = (answered.picks, self.is_ordinary);
                self.trials.push(Trial {
                    picks,
                    levels,
                    taken,
                    sightings,
                    is_ordinary,
                });
            }
        }
    }
}

pub(super) fn with(picks: &Picks, knob: &Knob, setting: Setting) -> Picks {
    let mut picks = picks.clone();
    picks.insert(knob.clone(), setting);
    picks
}
