//! Rendering a template for a project.

use std::path::Path;
use std::sync::Arc;

use jigworks_git::{Item, short};
use jigworks_harness::{Diagnostic, Result, files, text};
use jigworks_template::{
    Context, Hooks, Host, Inputs, Kind, Located, Migration, Occasion, Rendering, Request, Source,
    Template, Version,
};
use rayon::prelude::*;

use crate::state::State;
use crate::taken::Taken;
use crate::{Foreign, Origin, Project, Rendered, Settings, origin};

pub(crate) const SECRET_NEEDED: &str = "tpl::ops::secret_needed";

/// How to render, beyond what the attachment says.
#[derive(Clone)]
pub struct Options {
    pub host: Arc<Host>,
    /// `Version::Default` is the attachment's `ref`, if it has one.
    pub version: Version,
    /// The recorded answers and the project are filled in.
    pub inputs: Inputs,
    pub lenient: bool,
    pub hooks: Hooks,
}

impl Options {
    /// Asks nothing and overrides nothing.
    pub fn new(host: &Arc<Host>) -> Self {
        Self {
            host: Arc::clone(host),
            version: Version::Default,
            inputs: Inputs::default(),
            lenient: false,
            hooks: Hooks::IfTrusted,
        }
    }

    pub fn request(&self, settings: &Settings, version: Version) -> Request {
        Request {
            root: settings.root.clone(),
            kind: settings.kind,
            lenient: self.lenient,
            hooks: self.hooks,
            ..Request::new(&settings.source, version)
        }
    }

    pub(crate) fn has_answers(&self) -> bool {
        !self.inputs.typed.is_empty() || !self.inputs.supplied.is_empty()
    }
}

/// A fresh rendering. Its objects are still in memory.
pub struct Made {
    pub context: Context,
    pub rendering: Rendering,
    pub rendered: Rendered,
}

impl Project<'_> {
    pub(crate) fn request(&self, source: &str, version: Version, options: &Options) -> Request {
        Request {
            base: self.base_of(source),
            source: source.to_owned(),
            ..options.request(&self.attachment.settings, version)
        }
    }

    /// The one that the options ask for, else the attachment's.
    fn version(&self, options: &Options) -> Version {
        match (&options.version, &self.attachment.settings.reference) {
            (Version::Default, Some(pin)) => Version::Named(pin.clone()),
            (version, _) => version.clone(),
        }
    }

    pub(crate) fn locate(&self, options: &Options) -> Result<Located> {
        Source::locate(
            &self.request(self.source(), self.version(options), options),
            &options.host,
        )
    }

    /// Renders what follows the branch's last rendering.
    pub(crate) fn make(
        &self,
        located: Located,
        state: &mut State,
        options: &Options,
    ) -> Result<Made> {
        let version = self.version(options);
        let request = self.request(self.source(), version, options);
        let template =
            Template::from_source(located.list(&request.tests)?, &request, &options.host)?;
        self.make_after(&template, state, options)
    }

    pub(crate) fn make_after(
        &self,
        template: &Template,
        state: &mut State,
        options: &Options,
    ) -> Result<Made> {
        let mut occasion = Occasion::default();
        if template.kind != Kind::Native {
            state.base = self.base(state, options)?;
            let typed = &template.source().address;
            let address = if Path::new(typed).is_absolute() {
                typed
            } else {
                self.source()
            };
            occasion = self.occasion_after(state.base.as_ref(), address)?;
            if state.base.is_none() {
                occasion.answers_file = self.spare_answers_file(template)?;
            }
        }
        let inputs = self.inputs(state.taken.as_ref(), occasion, options);
        let mut made =
            self.make_from(template, &inputs, state.taken_origin().or(state.latest()))?;
        let skips_hooks = template.runs_code() && options.hooks == Hooks::Skip;
        if let Some(base) = state
            .base
            .as_ref()
            .filter(|base| base.origin.ran_hooks && skips_hooks)
        {
            self.keep_hook_work(&mut made, base, options)?;
        }
        Ok(made)
    }

    pub(crate) fn inputs(
        &self,
        taken: Option<&Taken>,
        occasion: Occasion,
        options: &Options,
    ) -> Inputs {
        let occasion = Occasion {
            order: options.inputs.occasion.order.clone(),
            ..occasion
        };
        let mut recorded = taken.map_or_default(|taken| taken.origin.former_answers());
        recorded.extend(self.answers_after(taken));
        Inputs {
            recorded,
            project: Some(self.location()),
            occasion,
            ..options.inputs.clone()
        }
    }

    pub(crate) fn make_from(
        &self,
        template: &Template,
        inputs: &Inputs,
        previous: Option<&Origin>,
    ) -> Result<Made> {
        self.workspace.warn(template.warnings.iter().cloned());
        let context = template.answer(inputs)?;
        let secrets = given_secrets(&context, inputs, previous)?;
        let mut made = self.render(context, inputs)?;
        made.rendered.origin.secrets = secrets;
        self.workspace.warn(made.rendering.warnings.iter().cloned());
        Ok(made)
    }

    pub(crate) fn render(&self, context: Context, inputs: &Inputs) -> Result<Made> {
        let mut rendering = context.render()?;
        if context.template().kind != Kind::Native {
            // These tools leave the committing to `git add`, so their templates count on it to pass over a `.env`.
            rendering.set_ignored_apart();
        }
        let own = &self.path[self.folder.len()..];
        let nests = |outer: &str, inner: &str| {
            format!("{}/", inner.to_lowercase()).starts_with(&format!("{}/", outer.to_lowercase()))
        };
        let mut hidden = rendering
            .files
            .iter()
            .filter(|file| file.path.starts_with('.'));
        if let Some(file) = hidden.find(|file| nests(&file.path, own) || nests(own, &file.path)) {
            return Err(Diagnostic::error(
                "tpl::render::collision",
                format!("`{}` would replace the attachment {own}", file.path),
            )
            .in_file(&*file.source)
            .with_help("remove it from the template"));
        }
        let store = &self.workspace.store;
        let items = rendering.files.par_iter().with_min_len(64);
        let items = items.map(|file| {
            (
                &file.path,
                Some(Item::file(
                    file.mode,
                    store.add_blob(Arc::clone(&file.bytes)),
                )),
            )
        });
        let tree = store.edit(&store.empty_tree(), items.collect::<Vec<_>>())?;
        let foreign = Foreign::of(&context, &rendering, inputs);
        let rendered = Rendered {
            tree,
            origin: Origin {
                foreign,
                ..self.origin_of(&context, &rendering)
            },
            migrations: Vec::new(),
            base: None,
        };
        Ok(Made {
            context,
            rendering,
            rendered,
        })
    }

    fn origin_of(&self, context: &Context, rendering: &Rendering) -> Origin {
        let (template, settings) = (context.template(), &self.attachment.settings);
        let revision = template.source().revision.clone();
        let parents = template.parents().iter();
        let mut origin = Origin {
            source: settings.source.clone(),
            reference: revision.reference,
            commit: revision.commit,
            dirty: revision.dirty,
            digest: origin::digest(&context.recorded()),
            answers: Some(context.recorded()),
            pin: settings.reference.clone(),
            root: settings.root.clone(),
            data: context.data_used(),
            extends: parents
                .map(|parent| {
                    format!(
                        "{}@{}",
                        parent.address,
                        short(parent.revision.commit.as_deref().unwrap_or_default())
                    )
                })
                .collect(),
            composed: rendering.composed.clone(),
            migrations: Migration::entries(&template.source().tree)
                .map(|entry| entry.path.clone())
                .collect(),
            kept: rendering.skip_if_exists.clone(),
            ran_hooks: template.runs_code() && !template.skips_hooks(),
            ..Origin::default()
        };
        origin.local_digest = self.local_digest(&origin);
        origin
    }

    /// Of the project's own data files that a rendering read, as they now are.
    fn local_digest(&self, origin: &Origin) -> Option<String> {
        let paths = origin
            .data_places()
            .filter_map(|place| place.strip_prefix("local:"));
        let contents =
            paths.map(|path| std::fs::read(self.location().join(path)).unwrap_or_default());
        let digests: String = contents
            .map(|bytes| files::sha256(&files::with_line_ends(&bytes, b"\n")))
            .collect();
        (!digests.is_empty()).then(|| files::sha256(digests.as_bytes()))
    }

    /// Whether rendering again is sure to give the same tree, so that it can be skipped.
    pub(crate) fn is_current(&self, origin: &Origin, located: &Located) -> bool {
        let has_same_data = origin
            .data_places()
            .all(|place| place.starts_with("template:") || place.starts_with("local:"))
            && origin.local_digest == self.local_digest(origin);
        !origin.dirty
            && !located.revision.dirty
            && origin.commit == located.revision.commit
            && origin.root == self.attachment.settings.root
            && origin.extends.is_empty()
            && origin.composed.is_empty()
            && has_same_data
            && self.describes(origin)
    }
}

/// The secret questions that did not take their default. Secrets are not recorded, so one that was
/// given before has to be given again: its default would silently replace it in the project.
fn given_secrets(
    context: &Context,
    inputs: &Inputs,
    previous: Option<&Origin>,
) -> Result<Vec<String>> {
    let (mut given, mut missing) = (Vec::new(), Vec::new());
    for question in context
        .template()
        .questions()
        .iter()
        .filter(|question| question.secret)
    {
        let name = &question.name;
        let Some(answer) = context.answers().get(name) else {
            continue;
        };
        let is_default = question.default.as_ref().is_some_and(|default| {
            let text = default.written.as_str().filter(|_| default.is_expression());
            text.map_or(default.written == *answer, |text| {
                context.evaluate(text).is_ok_and(|value| value == *answer)
            })
        });
        let is_supplied = inputs.typed.contains_key(name) || inputs.supplied.contains_key(name);
        if !is_default && (is_supplied || inputs.interactive) {
            given.push(name.clone());
        } else if !is_supplied && previous.is_some_and(|origin| origin.secrets.contains(name)) {
            missing.push(name);
        }
    }
    if missing.is_empty() {
        return Ok(given);
    }
    Err(Diagnostic::error(
        SECRET_NEEDED,
        format!(
            "the secret answer to {} is not recorded",
            text::quoted(&missing)
        ),
    )
    .with_help(format!(
        "give it again: `--answer {}=VALUE`, or `--answers-from FILE`",
        missing[0]
    )))
}
