//! A text, compiled.
//!
//! A file whose statements do not affect one another is cut into its literal text and its pieces of
//! Jinja. Equal pieces, in any file, are compiled once and run once for each set of answers.

use std::ops::Range;
use std::sync::Arc;

use jigworks_harness::{Diagnostic, Location, Result, text};
use minijinja::machinery::ast::Stmt;

use super::engine::Shared;
use super::error::{EXPRESSION, Fault};
use super::lower::{Lowering, Outcome};
use super::parse::{children, parse};
use super::{Branch, Engine};

/// The variable in which a typed expression leaves its value.
pub(super) const RESULT: &str = "__result";

#[derive(Clone, Debug)]
pub(super) enum Origin {
    File(Arc<str>),
    /// With its id.
    Partial(Arc<str>, usize),
    /// A file that is neither cut nor compiled until it runs, and of which nothing is kept.
    Passing(Arc<str>),
    /// The last part of this path.
    Path(Arc<str>),
    /// A string of a manifest; `true` if one `{{ … }}` keeps its type.
    Manifest(Location, bool),
}

#[derive(Clone, Debug)]
pub(super) struct Text {
    pub bytes: Arc<Vec<u8>>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Literal(Range<usize>),
    Piece(usize),
}

#[derive(Default)]
pub(super) struct Lowered {
    /// Here a piece is an index into `pieces`.
    parts: Vec<Part>,
    pub pieces: Vec<Piece>,
    pub is_typed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Piece {
    pub text: String,
    pub marks: Vec<(usize, Range<usize>)>,
    outcomes: Vec<Outcome>,
}

#[derive(Debug)]
pub struct Program {
    pub(super) text: Text,
    pub(super) parts: Vec<Part>,
    /// For each piece in turn, the id of its first branch. Empty without coverage.
    pub(super) first_branches: Vec<usize>,
    pub(super) is_typed: bool,
}

impl Program {
    pub fn path(&self) -> &str {
        self.text.path()
    }

    pub fn source(&self) -> &[u8] {
        &self.text.bytes
    }

    /// Whether it is one `{{ … }}` that keeps the type of its value.
    pub fn is_typed(&self) -> bool {
        self.is_typed
    }
}

impl Engine {
    pub fn compile_file(&self, path: &Arc<str>, bytes: &Arc<Vec<u8>>) -> Result<Program> {
        self.compile(Text {
            bytes: Arc::clone(bytes),
            origin: Origin::File(Arc::clone(path)),
        })
    }

    /// For a file that will run once, and shares few pieces with others.
    pub fn defer_file(path: &Arc<str>, bytes: &Arc<Vec<u8>>) -> Program {
        let text = Text {
            bytes: Arc::clone(bytes),
            origin: Origin::Passing(Arc::clone(path)),
        };
        Program {
            text,
            parts: Vec::new(),
            first_branches: Vec::new(),
            is_typed: false,
        }
    }

    /// Whether most pieces of these files are repeats, so that cutting files saves work.
    pub fn pieces_repeat<'a>(&self, files: impl Iterator<Item = &'a Arc<Vec<u8>>>) -> bool {
        let texts = files.map(|bytes| Text {
            bytes: Arc::clone(bytes),
            origin: Origin::File("".into()),
        });
        let pieces: Vec<_> = texts
            .flat_map(|text| text.lower(&self.shared, false))
            .flat_map(|lowered| lowered.pieces)
            .collect();
        let distinct: rustc_hash::FxHashSet<_> = pieces.iter().map(|piece| &piece.text).collect();
        3 * distinct.len() <= pieces.len()
    }

    /// Compiles `name`, which is the last part of `path`.
    pub fn compile_name(&self, name: &str, path: &str) -> Result<Program> {
        self.compile(Text {
            bytes: Arc::new(name.into()),
            origin: Origin::Path(path.into()),
        })
    }

    pub fn compile_text(&self, text: &str, place: &Location) -> Result<Program> {
        self.compile(Text {
            bytes: Arc::new(text.into()),
            origin: Origin::Manifest(place.clone(), false),
        })
    }

    pub fn compile_value(&self, text: &str, place: &Location) -> Result<Program> {
        self.compile(Text {
            bytes: Arc::new(text.into()),
            origin: Origin::Manifest(place.clone(), true),
        })
    }

    fn compile(&self, text: Text) -> Result<Program> {
        let lowered = text.lower(&self.shared, false)?;
        let mut first_branches = Vec::new();
        if text.is_probed(&self.shared) {
            let mut next = text.register(&self.shared, &lowered);
            for piece in &lowered.pieces {
                first_branches.push(next);
                next += piece.outcomes.len();
            }
        }
        let ids = self
            .shared
            .intern(lowered.pieces.iter().map(|piece| &*piece.text));
        let mut parts = lowered.parts;
        for part in &mut parts {
            if let Part::Piece(index) = part {
                *index = ids[*index];
            }
        }
        Ok(Program {
            text,
            parts,
            first_branches,
            is_typed: lowered.is_typed,
        })
    }
}

impl Text {
    fn path(&self) -> &str {
        match &self.origin {
            Origin::File(path)
            | Origin::Passing(path)
            | Origin::Partial(path, _)
            | Origin::Path(path) => path,
            Origin::Manifest(place, _) => &place.file,
        }
    }

    fn is_probed(&self, shared: &Shared) -> bool {
        shared.settings.probes.is_some() && !matches!(self.origin, Origin::Manifest(..))
    }

    /// Gives a diagnostic the place of some bytes of this text.
    pub fn place(&self, diagnostic: Diagnostic, span: Option<Range<usize>>) -> Diagnostic {
        match (&self.origin, span) {
            (Origin::Manifest(place, _), _) if place.file.is_empty() => diagnostic,
            (Origin::Manifest(place, _), _) => diagnostic.located(place.clone()),
            (Origin::Path(_), _) | (_, None) => diagnostic.in_file(self.path()),
            (_, Some(span)) => {
                diagnostic.at(self.path(), &String::from_utf8_lossy(&self.bytes), span)
            }
        }
    }

    pub fn lower(&self, shared: &Shared, with_marks: bool) -> Result<Lowered> {
        let source = text::utf8(EXPRESSION, self.path(), &self.bytes)?;
        let dialect = &shared.dialect;
        if dialect.python.is_none() {
            return self
                .lower_source(source, shared, with_marks)
                .map_err(|fault| self.place(fault.diagnostic, fault.span));
        } else if !dialect.has_tags(source) && matches!(self.origin, Origin::File(_)) {
            return Ok(Lowered::literal(source));
        }
        let translated = dialect
            .translated(source, false)
            .map_err(|fault| self.place(fault.diagnostic, fault.span))?;
        let in_source = |span| dialect.span_in(source, &translated, span);
        let lowered = self.lower_source(&translated, shared, with_marks);
        let mut lowered =
            lowered.map_err(|fault| self.place(fault.diagnostic, fault.span.map(in_source)))?;
        let [own, theirs] =
            [source, &translated].map(|text| std::cell::LazyCell::new(|| line_starts(text)));
        let line = |offset| {
            theirs
                .partition_point(|&start| start <= offset)
                .min(own.len())
                - 1
        };
        for piece in &mut lowered.pieces {
            for (_, span) in &mut piece.marks {
                let start = own[line(span.start)];
                *span = start..start + source[start..].lines().next().map_or(0, str::len);
            }
            piece
                .outcomes
                .iter_mut()
                .for_each(|outcome| outcome.line = Some(line(outcome.offset) + 1));
        }
        Ok(lowered)
    }

    fn lower_source(
        &self,
        source: &str,
        shared: &Shared,
        with_marks: bool,
    ) -> Result<Lowered, Fault> {
        let template = match parse(source, &shared.dialect.syntax) {
            Ok(template) => template,
            // A shell's `${#list[@]}` is no unclosed comment in a file that has no Jinja at all.
            Err(_)
                if shared.dialect.is_pure
                    && !super::has_tags(source)
                    && matches!(self.origin, Origin::File(_)) =>
            {
                return Ok(Lowered::literal(source));
            }
            Err(fault) => return Err(fault),
        };
        let mut lowering = Lowering::new(&shared.dialect);
        lowering.names = shared.settings.names.as_deref();
        lowering.marks = with_marks.then(Vec::new);
        lowering.outcomes = self.is_probed(shared).then(Vec::new);
        let statements = children(&template);
        let is_blank = |statement: &&Stmt<'_>| matches!(statement, Stmt::EmitRaw(raw) if raw.raw.trim().is_empty());
        let mut significant = statements.iter().filter(|statement| !is_blank(statement));
        let mut is_typed = false;
        match (&self.origin, significant.next(), significant.next()) {
            (Origin::Manifest(_, true), Some(Stmt::EmitExpr(emit)), None) => {
                lowering.tag(emit.span(), &format!("set {RESULT} ="), |out| {
                    out.expression(&emit.expr);
                });
                is_typed = true;
            }
            (Origin::File(_) | Origin::Path(_), ..)
                if shared.dialect.is_pure && can_cut(statements, shared) =>
            {
                return Ok(cut(source, statements, lowering));
            }
            (origin, ..) => {
                lowering.partial = if let Origin::Partial(_, id) = origin {
                    Some(*id)
                } else {
                    None
                };
                lowering.statements(statements);
            }
        }
        Ok(Lowered {
            parts: vec![Part::Piece(0)],
            pieces: vec![take_piece(&mut lowering)],
            is_typed,
        })
    }

    /// Makes its branches known, and gives the id of the first.
    pub fn register(&self, shared: &Shared, lowered: &Lowered) -> usize {
        let Some(probes) = &shared.settings.probes else {
            return 0;
        };
        let outcomes = || lowered.pieces.iter().flat_map(|piece| &piece.outcomes);
        let mut offsets: Vec<_> = outcomes().map(|outcome| outcome.offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', &self.bytes).collect();
        let prefix = if matches!(self.origin, Origin::Path(_)) {
            "path "
        } else {
            ""
        };
        let branches = outcomes().map(|outcome| Branch {
            path: self.path().to_owned(),
            line: outcome
                .line
                .unwrap_or_else(|| line_ends.partition_point(|&end| end < outcome.offset) + 1),
            block: offsets.partition_point(|&offset| offset < outcome.offset),
            outcome: format!("{prefix}{}", outcome.label),
        });
        probes.register(branches.collect())
    }
}

impl Lowered {
    fn literal(source: &str) -> Self {
        Self {
            parts: vec![Part::Literal(0..source.len())],
            ..Self::default()
        }
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    [0].into_iter()
        .chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1))
        .collect()
}

fn take_piece(lowering: &mut Lowering<'_>) -> Piece {
    Piece {
        text: std::mem::take(&mut lowering.text),
        marks: lowering.marks.as_mut().map_or_default(std::mem::take),
        outcomes: lowering.outcomes.as_mut().map_or_default(std::mem::take),
    }
}

fn cut<'a>(source: &str, statements: &[Stmt<'a>], mut lowering: Lowering<'a>) -> Lowered {
    let mut lowered = Lowered::default();
    // A piece that reads an imported name repeats the imports.
    let mut imports = Piece::default();
    for statement in statements {
        if let Stmt::EmitRaw(raw) = statement {
            let start = raw.raw.as_ptr().addr() - source.as_ptr().addr();
            lowered
                .parts
                .push(Part::Literal(start..start + raw.raw.len()));
            continue;
        }
        let imported = lowering.bound.len();
        lowering.reads_bound = false;
        lowering.statement(statement);
        let mut piece = take_piece(&mut lowering);
        if lowering.reads_bound || is_import(statement) {
            let marks = piece
                .marks
                .into_iter()
                .map(|(offset, span)| (offset + imports.text.len(), span));
            piece.marks = imports.marks.iter().cloned().chain(marks).collect();
            piece.text.insert_str(0, &imports.text);
        }
        if is_import(statement) {
            imports = piece.clone();
        } else {
            lowering.bound.truncate(imported);
        }
        lowered.parts.push(Part::Piece(lowered.pieces.len()));
        lowered.pieces.push(piece);
    }
    lowered
}

/// An import of a partial whose name is fixed.
fn is_import(statement: &Stmt<'_>) -> bool {
    match statement {
        Stmt::Import(import) => import.expr.as_const().is_some(),
        Stmt::FromImport(import) => import.expr.as_const().is_some(),
        _ => false,
    }
}

fn can_cut(statements: &[Stmt<'_>], shared: &Shared) -> bool {
    const MOST_IMPORTS: usize = 8;
    let imports = statements
        .iter()
        .filter(|statement| is_import(statement))
        .count();
    let is_free = |name: &str| leaves_nothing(name, shared, 0);
    imports <= MOST_IMPORTS
        && statements
            .iter()
            .all(|statement| is_import(statement) || stands_alone(statement, false, &is_free))
}

/// Whether a partial leaves no name behind in the text that includes it.
fn leaves_nothing(name: &str, shared: &Shared, depth: usize) -> bool {
    const DEEPEST: usize = 32;
    let is_free = |name: &str| depth < DEEPEST && leaves_nothing(name, shared, depth + 1);
    shared.judge_partial(name, |source| {
        parse(source, &shared.dialect.syntax).is_ok_and(|template| {
            children(&template)
                .iter()
                .all(|statement| stands_alone(statement, false, &is_free))
        })
    })
}

/// Whether a statement leaves nothing behind for later ones, and needs nothing but names from earlier ones.
fn stands_alone(statement: &Stmt<'_>, is_scoped: bool, is_free: &dyn Fn(&str) -> bool) -> bool {
    let all = |body: &[Stmt<'_>], is_scoped| {
        body.iter()
            .all(|inner| stands_alone(inner, is_scoped, is_free))
    };
    match statement {
        Stmt::EmitRaw(_) | Stmt::EmitExpr(_) | Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::IfCond(conditional) => {
            all(&conditional.true_body, is_scoped) && all(&conditional.false_body, is_scoped)
        }
        Stmt::ForLoop(repeated) => all(&repeated.body, true) && all(&repeated.else_body, is_scoped),
        Stmt::Include(include) => {
            (include.name.as_const()).is_some_and(|name| name.as_str().is_some_and(is_free))
        }
        Stmt::WithBlock(block) => all(&block.body, true),
        Stmt::FilterBlock(block) => all(&block.body, is_scoped),
        Stmt::Set(set) => {
            is_scoped && matches!(set.target, minijinja::machinery::ast::Expr::Var(_))
        }
        _ => false,
    }
}
