//! Answering a template's questions as an answer set says, the way a user at the prompts could.

use std::collections::BTreeSet;
use std::sync::Arc;

use jigworks_harness::Result;
use jigworks_template::{Answers, Context, Inputs, Open, Question, QuestionType, Template, Value};

use super::reads::Clause;
use super::space::{Asked, Knob, Picks, Setting};
use super::texts;

/// Of the values that conditions compare one free answer with.
const MOST_LITERALS: usize = 12;

/// What may be typed at a question that has no choices.
#[derive(Debug, Default)]
pub(super) struct Candidates {
    /// Ordinary answers, for a question with no usable default. The cases' own come first.
    pub plain: Vec<Value>,
    /// Whether the first of those is known to suit the question.
    pub is_plain_certain: bool,
    /// What the template's conditions single out.
    pub named: Vec<Value>,
    /// What may break a file that does not quote it.
    pub unusual: Vec<Value>,
}

impl Candidates {
    pub fn new(question: &Question, clauses: &BTreeSet<Clause>, seeds: &[&Answers]) -> Self {
        let seeded = seeds
            .iter()
            .filter_map(|answers| answers.get(&question.name));
        let mut candidates = Self {
            plain: seeded
                .filter(|value| value.is_true())
                .take(1)
                .cloned()
                .collect(),
            ..Self::default()
        };
        candidates.is_plain_certain =
            !candidates.plain.is_empty() || texts::is_telling(&question.name);
        let pattern = question
            .pattern
            .as_ref()
            .map(|pattern| pattern.regex.as_str());
        let plain = texts::plain(&question.name, pattern)
            .into_iter()
            .map(Value::from);
        let unusual = texts::UNUSUAL.into_iter().map(Value::from);
        let list = |item| Value::Array(vec![item]);
        match question.kind {
            QuestionType::Boolean | QuestionType::Choice | QuestionType::MultiChoice => {}
            QuestionType::List => {
                let plain: Vec<_> = plain.collect();
                let item = plain
                    .iter()
                    .find(|item| question.check(&list((*item).clone()), &[]).is_ok());
                let items: Vec<_> = item
                    .into_iter()
                    .flat_map(|item| [item.clone(), format!("{item}2").into()])
                    .collect();
                candidates
                    .named
                    .extend((0..=items.len()).map(|length| Value::Array(items[..length].to_vec())));
                let texts = clauses.iter().flat_map(|clause| &clause.texts);
                candidates
                    .named
                    .extend(texts.map(|text| list(text.as_str().into())));
                candidates.plain.extend(plain.into_iter().map(list));
                candidates.unusual.extend(unusual.map(list));
            }
            _ if matches!(question.type_name(), Some("json" | "mapping")) => {}
            _ => {
                // The question's own check weeds out those of the wrong type.
                candidates
                    .plain
                    .extend(plain.chain([1, 2024, 8080].map(Value::Integer)));
                candidates.unusual.extend(unusual);
                for clause in clauses {
                    candidates.add_literals(question, clause);
                }
            }
        }
        let mut seen = BTreeSet::new();
        candidates
            .named
            .retain(|value| seen.insert(Setting::of(value)));
        candidates.named.truncate(MOST_LITERALS);
        candidates
    }

    fn add_literals(&mut self, question: &Question, clause: &Clause) {
        let is_text =
            question.kind == QuestionType::String && question.type_name() != Some("float");
        if clause.is_direct && clause.is_bare {
            self.named.push(if is_text {
                "".into()
            } else {
                Value::Integer(0)
            });
        }
        for text in clause.texts.iter().filter(|_| is_text) {
            if clause.is_equation {
                self.named.push(text.as_str().into());
                self.named.extend(texts::opposite(text).map(Value::from));
            } else if text == "," {
                // A list that is typed as text.
                self.named.extend(["one,two", ""].map(Value::from));
            } else if self.unusual.len() < MOST_LITERALS {
                self.unusual
                    .extend([format!("{text}demo"), format!("demo{text}")].map(Value::from));
            }
        }
        for number in clause.numbers.iter().filter(|_| !is_text) {
            match number.parse::<i64>() {
                Ok(number) => {
                    let around = [number, number.saturating_add(1), number - 1];
                    self.named.extend(
                        around
                            .into_iter()
                            .filter(|near| *near >= 0)
                            .map(Value::Integer),
                    );
                }
                Err(_) => self.named.extend(number.parse().map(Value::Float)),
            }
        }
    }
}

/// One answer set, put to the template.
pub(super) struct Answered {
    /// Those of the wanted picks that took effect.
    pub picks: Arc<Picks>,
    pub asked: Vec<Asked>,
    /// What a case has to say to get the same: the picks, and answers where there is no default.
    pub answers: Answers,
    /// The questions that took free text, with their defaults.
    pub free: Vec<(usize, Value)>,
    pub context: Result<Context>,
}

pub(super) fn answer(
    template: &Template,
    candidates: &[Candidates],
    wanted: &dyn Fn(&Knob) -> Option<Setting>,
) -> Answered {
    let mut chooser = Chooser {
        wanted,
        picks: Picks::new(),
        asked: Vec::new(),
        free: Vec::new(),
    };
    let (mut answers, mut position) = (Answers::new(), 0);
    let context = template.answer_with(&Inputs::default(), &mut |open| {
        let name = &open.question.name;
        position += template.questions()[position..]
            .iter()
            .position(|other| other.name == *name)?;
        let value = chooser.choose(position, open, &candidates[position])?;
        if open.default != Some(&value) {
            answers.insert(name.clone(), value.clone());
        }
        Some(value)
    });
    Answered {
        picks: Arc::new(chooser.picks),
        asked: chooser.asked,
        answers,
        free: chooser.free,
        context,
    }
}

/// Copier offers a choice as text, whatever type its default has.
fn is_same(offered: &Value, value: &Value) -> bool {
    match (offered, value) {
        (Value::String(text), Value::String(other)) => text == other,
        _ => offered.to_string().eq_ignore_ascii_case(&value.to_string()),
    }
}

fn offered(open: &Open<'_>) -> Vec<Value> {
    open.choices
        .iter()
        .map(|choice| choice.value.as_str().into())
        .collect()
}

struct Chooser<'a> {
    wanted: &'a dyn Fn(&Knob) -> Option<Setting>,
    picks: Picks,
    asked: Vec<Asked>,
    free: Vec<(usize, Value)>,
}

impl Chooser<'_> {
    fn choose(
        &mut self,
        question: usize,
        open: &Open<'_>,
        candidates: &Candidates,
    ) -> Option<Value> {
        let knob = Knob {
            question,
            item: None,
        };
        let default = open.default.filter(|default| open.accepts(default));
        let offered = match open.question.kind {
            QuestionType::Boolean => vec![false.into(), true.into()],
            QuestionType::Choice => offered(open),
            QuestionType::MultiChoice => return self.choose_items(question, open, default),
            _ => return self.choose_freely(knob, open, default, candidates),
        };
        let others = offered.iter().filter(|value| {
            !default.is_some_and(|default| is_same(value, default)) && open.accepts(value)
        });
        let values: Vec<_> = default.into_iter().chain(others).collect();
        let options: Vec<_> = values.iter().map(|value| Setting::of(value)).collect();
        let wanted = (self.wanted)(&knob);
        let index = options
            .iter()
            .position(|option| Some(option) == wanted.as_ref())
            .unwrap_or(0);
        let chosen = options.get(index)?.clone();
        self.note(Asked {
            knob,
            options,
            chosen,
            is_blank: false,
        });
        Some(values[index].clone())
    }

    fn choose_items(
        &mut self,
        question: usize,
        open: &Open<'_>,
        default: Option<&Value>,
    ) -> Option<Value> {
        let offered = offered(open);
        let fallbacks = [&offered[..offered.len().min(1)], &[], &offered[..]];
        let mut fallbacks = fallbacks
            .into_iter()
            .map(|items| Value::Array(items.to_vec()));
        let base = default
            .cloned()
            .or_else(|| fallbacks.find(|items| open.accepts(items)))?;
        let is_in_base = |item: &Value| {
            base.as_array()
                .is_some_and(|items| items.iter().any(|other| is_same(item, other)))
        };
        let knob = |item: &Value| Knob {
            question,
            item: Some(Setting::of(item)),
        };
        let is_flipped =
            |item: &Value| (self.wanted)(&knob(item)) == Some(Setting::flag(!is_in_base(item)));
        let flips: Vec<_> = offered.iter().map(is_flipped).collect();
        let kept = offered
            .iter()
            .zip(&flips)
            .filter(|(item, flip)| is_in_base(item) != **flip);
        let changed = Value::Array(kept.map(|(item, _)| item.clone()).collect());
        let is_changed = flips.contains(&true) && open.accepts(&changed);
        for (item, flip) in offered.iter().zip(flips) {
            let is_on = is_in_base(item);
            self.note(Asked {
                knob: knob(item),
                options: vec![Setting::flag(is_on), Setting::flag(!is_on)],
                chosen: Setting::flag(is_on != (flip && is_changed)),
                is_blank: false,
            });
        }
        Some(if is_changed { changed } else { base })
    }

    fn choose_freely(
        &mut self,
        knob: Knob,
        open: &Open<'_>,
        default: Option<&Value>,
        candidates: &Candidates,
    ) -> Option<Value> {
        let plain = || candidates.plain.iter().find(|value| open.accepts(value));
        let base = default.or_else(plain)?;
        let is_blank = base.as_str().is_some_and(|text| text.trim().is_empty());
        // A condition that singles out the default needs some other answer for its other outcome.
        let other = (is_blank || candidates.named == std::slice::from_ref(base))
            .then(plain)
            .flatten();
        let others = other.into_iter().chain(
            candidates
                .named
                .iter()
                .filter(|value| Some(*value) != other),
        );
        let others = others.filter(|value| *value != base && open.accepts(value));
        // No text can stand in for a list or a mapping, but a case may have a real one.
        let is_structured = open.question.type_name().is_some()
            && matches!(base, Value::Null | Value::Array(_) | Value::Table(_));
        let seeded = candidates
            .plain
            .first()
            .filter(|value| matches!(value, Value::Array(_) | Value::Table(_)) && *value != base);
        let others: Vec<_> = if is_structured {
            seeded.into_iter().collect()
        } else {
            others.collect()
        };
        let others = others.into_iter();
        let options = [Setting::default()]
            .into_iter()
            .chain(others.map(Setting::of))
            .collect();
        let wanted = (self.wanted)(&knob).and_then(|setting| setting.value());
        let wanted = wanted.filter(|value| value != base && open.accepts(value));
        self.free.push((knob.question, base.clone()));
        let chosen = wanted.as_ref().map_or_default(Setting::of);
        self.note(Asked {
            knob,
            options,
            chosen,
            is_blank,
        });
        Some(wanted.unwrap_or_else(|| base.clone()))
    }

    fn note(&mut self, asked: Asked) {
        if asked.options.first() != Some(&asked.chosen) {
            self.picks.insert(asked.knob.clone(), asked.chosen.clone());
        }
        if asked.options.len() > 1 {
            self.asked.push(asked);
        }
    }
}
