//! One script, parsed by Oxc and reduced to what the rules need.

use oxc_allocator::Allocator;
use oxc_ast::ast::{ImportDeclarationSpecifier, ModuleExportName, Program, Statement};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, LabeledSpan, SourceType};
use rustc_hash::FxHashSet;

use super::habits;
use crate::Pack;
use crate::rules::{self, Finding, Rule};
use crate::source::{self, Site};
use crate::tree::{self, FileId};

/// Open brackets, and operators that wait for their right side, that the parser may have to hold.
const MAX_NESTING: usize = 200_000;
/// A bracket costs the parser as much stack as this many operators.
const BRACKET_WEIGHT: usize = 20;

/// Expressions nested deeper keep a script from the checks that follow parsing, which recurse.
const MAX_CHECKED_DEPTH: usize = 5_000;

const STACK_PER_BYTE: usize = 4096;
const MAX_STACK: usize = 1 << 30;

/// A string of the script, with its place.
#[derive(Clone)]
pub(super) struct Named {
    pub text: String,
    pub site: Site,
}

/// A static import, or an export from another module.
pub(super) struct Request {
    pub specifier: Named,
    pub names: Vec<Named>,
    pub exports_all: bool,
    /// It has a `with` clause, so it may name a file that is no script.
    pub has_attributes: bool,
}

#[derive(Default)]
pub(super) struct Script {
    pub requests: Vec<Request>,
    pub exports: FxHashSet<String>,
    /// It could not be parsed, so its exports are unknown.
    pub is_broken: bool,
    /// Vendored or minified, and so not held to house style.
    pub is_foreign: bool,
    /// Names given to `registerExtension`, with whether the call always runs.
    pub extensions: Vec<(Named, bool)>,
    /// Names that are shared with other packs, under the rule that wants a prefix on them.
    pub shared_names: Vec<(Rule, Named)>,
    /// Node ids that it tests for.
    pub hooks: Vec<Named>,
    /// Node types that it defines for the editor alone.
    pub editor_nodes: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Script {
    pub fn read(pack: &Pack, file: FileId) -> Self {
        let text = match pack.source(file) {
            Ok(source) => &source.text,
            Err(fault) => {
                return Self::broken(Finding::warning(
                    Rule::JavascriptLimit,
                    Site { file, offset: 0 },
                    format!("cannot read the file: {fault}"),
                ));
            }
        };
        if let Some(at) = too_deep(text) {
            let site = Site {
                file,
                offset: source::offset(at),
            };
            return Self::broken(Finding::warning(
                Rule::JavascriptLimit,
                site,
                "this is nested too deeply to be checked",
            ));
        }
        // Any byte may cost the parser a frame. Unused stack costs nothing.
        let stack = (text.len().saturating_mul(STACK_PER_BYTE)).min(MAX_STACK);
        stacker::maybe_grow(stack, stack, || Self::parse(pack, file, text))
    }

    fn broken(finding: Finding) -> Self {
        Self {
            is_broken: true,
            findings: vec![finding],
            ..Self::default()
        }
    }

    fn parse(pack: &Pack, file: FileId, text: &str) -> Self {
        let allocator = Allocator::default();
        let is_foreign = is_foreign(pack, pack.tree.path(file), text);
        let options = ParseOptions {
            build_module_record: true,
            preserve_parens: false,
            parse_regular_expression: !is_foreign,
            ..ParseOptions::default()
        };
        let parsed = Parser::new(&allocator, text, SourceType::mjs())
            .with_options(options)
            .parse();
        if let Some(error) = parsed.diagnostics.first() {
            // A library that is valid as a classic script is presumably loaded as one.
            let is_classic = is_foreign
                && Parser::new(&allocator, text, SourceType::cjs())
                    .parse()
                    .diagnostics
                    .is_empty();
            return Self::broken(
                syntax_error(file, &error.message, &error.labels).certain(!is_classic),
            );
        }
        let exports = parsed
            .module_record
            .iter()
            .flat_map(|record| record.exported_bindings.keys())
            .map(ToString::to_string)
            .collect();
        let mut script = Self {
            exports,
            is_foreign,
            ..Self::default()
        };
        script.read_links(file, &parsed.program);
        if is_foreign && !text.contains("registerExtension") {
            return script;
        }
        if habits::survey(&mut script, file, &parsed.program) <= MAX_CHECKED_DEPTH && !is_foreign {
            let checked = SemanticBuilder::new()
                .with_check_syntax_error(true)
                .build(&parsed.program);
            let errors = checked.diagnostics.iter();
            script
                .findings
                .extend(errors.map(|error| syntax_error(file, &error.message, &error.labels)));
        }
        script
    }

    fn read_links(&mut self, file: FileId, program: &Program) {
        let placed = |text: &str, offset| Named {
            text: text.to_owned(),
            site: Site { file, offset },
        };
        let export_name = |name: &ModuleExportName| placed(&name.name(), name.span().start);
        for statement in &program.body {
            let (source, names, exports_all, attributes) = match statement {
                Statement::ImportDeclaration(import) => {
                    let names =
                        import.specifiers.iter().flatten().filter_map(
                            |specifier| match specifier {
                                ImportDeclarationSpecifier::ImportSpecifier(specifier) => {
                                    Some(export_name(&specifier.imported))
                                }
                                ImportDeclarationSpecifier::ImportDefaultSpecifier(specifier) => {
                                    Some(placed("default", specifier.span.start))
                                }
                                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
                            },
                        );
                    (&import.source, names.collect(), false, &import.with_clause)
                }
                Statement::ExportFromDeclaration(export) => {
                    self.exports.extend(
                        export
                            .specifiers
                            .iter()
                            .map(|specifier| specifier.exported.name().to_string()),
                    );
                    let names = export
                        .specifiers
                        .iter()
                        .map(|specifier| export_name(&specifier.local));
                    (&export.source, names.collect(), false, &export.with_clause)
                }
                Statement::ExportAllDeclaration(export) => {
                    self.exports
                        .extend(export.exported.iter().map(|name| name.name().to_string()));
                    (
                        &export.source,
                        Vec::new(),
                        export.exported.is_none(),
                        &export.with_clause,
                    )
                }
                _ => {
                    self.exports.extend(
                        matches!(statement, Statement::ExportDefaultDeclaration(_))
                            .then(|| "default".to_owned()),
                    );
                    continue;
                }
            };
            let specifier = placed(source.value.as_str().unwrap_or_default(), source.span.start);
            self.requests.push(Request {
                specifier,
                names,
                exports_all,
                has_attributes: attributes.is_some(),
            });
        }
    }
}

/// The last of an error's places is the one at fault.
fn syntax_error(file: FileId, message: &str, places: &[LabeledSpan]) -> Finding {
    let offset = places.iter().map(LabeledSpan::offset).max().unwrap_or(0);
    Finding::error(
        Rule::JavascriptSyntax,
        Site { file, offset },
        source::fragment(message),
    )
}

fn is_foreign(pack: &Pack, path: &str, text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(600)];
    let is_minified = text.len() > 2000
        && text.len() / (memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1) > 200;
    is_minified
        || [".min.", ".bundle.", "-bundle.", ".umd."]
            .iter()
            .any(|mark| tree::file_name(path).contains(mark))
        || head.starts_with("/*!")
        || head.contains("@license")
        || tree::parent(path).split('/').any(|folder| folder == "libs")
        || rules::is_vendored(&pack.tree, path)
}

/// Where the nesting passes what the parser has stack for. It errs towards finding depth: it does
/// not know regular expressions, and skips a string only if it ends on its line.
fn too_deep(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut levels, mut base, mut depth, mut at) = (Vec::new(), 0, 0, 0);
    while let Some(&byte) = bytes
        .get(at)
        .filter(|_| bytes.len() * BRACKET_WEIGHT > MAX_NESTING)
    {
        match byte {
            b'(' | b'[' | b'{' => {
                levels.push((base, depth));
                depth += BRACKET_WEIGHT;
                base = depth;
            }
            b')' | b']' | b'}' => (base, depth) = levels.pop().unwrap_or_default(),
            b',' | b';' => depth = base,
            b'?' | b'=' | b'!' | b'~' | b'>' | b':' => depth += 1,
            b'-' | b'+' | b'*'
                if bytes[..at]
                    .trim_ascii_end()
                    .last()
                    .is_some_and(|last| b"-+*".contains(last)) =>
            {
                depth += 1;
            }
            b'"' | b'\'' => {
                let rest = &bytes[at + 1..bytes.len().min(at + 200)];
                at += memchr::memchr2(byte, b'\n', rest)
                    .filter(|end| rest[*end] == byte)
                    .map_or(0, |end| end + 1);
            }
            _ => {}
        }
        if depth > MAX_NESTING {
            return Some(at);
        }
        at += 1;
    }
    None
}
