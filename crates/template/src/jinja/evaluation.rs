//! Running compiled texts against one set of values.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use jigworks_harness::{Diagnostic, Result, text};

use super::engine::piece_name;
use super::error::{self, LIMIT};
use super::probes::Hits;
use super::program::{Origin, Part, Program, RESULT, Text};
use super::{Engine, Taken, from_jinja};
use crate::Value;

/// Of the text that Jinja makes for one rendering.
const MOST_OUTPUT: usize = 128 << 20;

pub struct Evaluation<'a> {
    engine: &'a Engine,
    context: minijinja::Value,
    taken: Option<&'a Mutex<Taken>>,
    /// What each piece gave, by its id. Empty when results are not reused.
    results: Vec<OnceLock<Option<Output>>>,
    written: AtomicUsize,
}

#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    value: Option<minijinja::Value>,
    /// The numbers of the piece's own probes that were hit.
    hits: Vec<usize>,
}

impl<'a> Evaluation<'a> {
    pub fn new(engine: &'a Engine, context: minijinja::Value) -> Self {
        Self {
            engine,
            context,
            taken: None,
            results: Vec::new(),
            written: AtomicUsize::new(0),
        }
    }

    pub fn recording(mut self, taken: &'a Mutex<Taken>) -> Self {
        self.taken = Some(taken);
        self
    }

    /// Runs each distinct piece only once. The values must no longer change.
    pub fn reusing_results(mut self) -> Self {
        if self.engine.dialect().is_pure {
            self.results
                .resize_with(self.engine.shared.piece_count(), OnceLock::new);
        }
        self
    }

    pub fn bytes(&self, program: &Program) -> Result<Vec<u8>> {
        if let Origin::Passing(path) = &program.text.origin {
            // A failure is left to the usual way, which places it and applies the limits piece by piece.
            let usual = || self.bytes(&self.engine.compile_file(path, &program.text.bytes)?);
            return self.in_passing(&program.text).map_or_else(usual, Ok);
        }
        let mut bytes = Vec::with_capacity(program.text.bytes.len());
        let mut taken = Vec::new();
        let mut index = 0;
        for part in &program.parts {
            let id = match part {
                Part::Literal(range) => {
                    bytes.extend_from_slice(&program.text.bytes[range.clone()]);
                    continue;
                }
                Part::Piece(id) => *id,
            };
            let known = self.results.get(id).filter(|_| program.parts.len() > 1);
            let fresh;
            // A piece that fails runs again for each file, to give the error that file's place.
            let output = if let Some(Some(output)) =
                known.map(|cell| cell.get_or_init(|| self.run(id).ok()))
            {
                output
            } else {
                fresh = self
                    .run(id)
                    .map_err(|error| self.explain(&error, &program.text, index))?;
                &fresh
            };
            if self
                .written
                .fetch_add(output.bytes.len(), Ordering::Relaxed)
                > MOST_OUTPUT
            {
                return Err(program.text.place(too_much_output(), None));
            }
            bytes.extend_from_slice(&output.bytes);
            taken.extend(
                output
                    .hits
                    .iter()
                    .map(|number| program.first_branches[index] + number),
            );
            index += 1;
        }
        self.record(&taken);
        Ok(bytes)
    }

    fn in_passing(&self, text: &Text) -> Option<Vec<u8>> {
        let lowered = text.lower(&self.engine.shared, false).ok()?;
        let template = self
            .engine
            .environment
            .template_from_str(&lowered.pieces.first()?.text)
            .ok()?;
        let mut bytes = Vec::with_capacity(text.bytes.len());
        template
            .render_captured_to(self.context.clone(), Bounded(&mut bytes))
            .ok()?;
        let made = bytes.len().saturating_sub(text.bytes.len());
        (self.written.fetch_add(made, Ordering::Relaxed) + made <= MOST_OUTPUT).then_some(bytes)
    }

    pub fn text(&self, program: &Program) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(program)?).into_owned())
    }

    pub fn value(&self, program: &Program) -> Result<Value> {
        let (true, [Part::Piece(id)]) = (program.is_typed, &program.parts[..]) else {
            return self.text(program).map(Value::String);
        };
        let value = self
            .run(*id)
            .and_then(|output| from_jinja(&output.value.unwrap_or_default(), false));
        value.map_err(|error| self.explain(&error, &program.text, 0))
    }

    fn run(&self, id: usize) -> Result<Output, minijinja::Error> {
        let template = self.engine.environment.get_template(&piece_name(id))?;
        let mut output = Output::default();
        let captured =
            template.render_captured_to(self.context.clone(), Bounded(&mut output.bytes))?;
        let state = captured.state();
        if output.bytes.is_empty() {
            output.value = state.lookup(RESULT);
        }
        let mut in_partials = Vec::new();
        for &(partial, number) in state
            .get_extension::<Hits>()
            .iter()
            .flat_map(|hits| &hits.0)
        {
            match partial {
                Some(partial) => {
                    in_partials.push(self.engine.shared.first_branch_of(partial) + number);
                }
                None => output.hits.push(number),
            }
        }
        self.record(&in_partials);
        Ok(output)
    }

    fn record(&self, branches: &[usize]) {
        if let Some(taken) = self.taken.filter(|_| !branches.is_empty()) {
            let mut taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
            for &id in branches {
                taken.insert(id);
            }
        }
    }

    /// Places an error in the innermost template that it passed through.
    fn explain(&self, failure: &minijinja::Error, text: &Text, piece: usize) -> Diagnostic {
        let diagnostic = match failure.kind() {
            minijinja::ErrorKind::WriteFailure => too_much_output(),
            _ => error::describe(failure),
        };
        if diagnostic.origin().is_some() {
            return diagnostic;
        }
        let innermost = error::chain(failure)
            .filter(|error| error.name().is_some())
            .last()
            .unwrap_or(failure);
        let partial = innermost
            .name()
            .and_then(|name| self.engine.shared.partial(name));
        let (text, piece) = partial
            .as_ref()
            .map_or((text, piece), |partial| (partial, 0));
        let span = text
            .lower(&self.engine.shared, true)
            .ok()
            .and_then(|lowered| {
                let piece = lowered.pieces.get(piece)?;
                let line_start = || Some(text::line_span(&piece.text, innermost.line()?).start);
                let offset = innermost
                    .range()
                    .map(|range| range.start)
                    .or_else(line_start)?;
                let passed = piece.marks.partition_point(|(start, _)| *start <= offset);
                Some(piece.marks[passed.checked_sub(1)?].1.clone())
            });
        text.place(diagnostic, span)
    }
}

fn too_much_output() -> Diagnostic {
    Diagnostic::error(
        LIMIT,
        format!(
            "Jinja made more than the limit of {} MiB of text",
            MOST_OUTPUT >> 20
        ),
    )
    .with_help("look for a loop that repeats far more often than it should")
}

struct Bounded<'a>(&'a mut Vec<u8>);

impl io::Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
