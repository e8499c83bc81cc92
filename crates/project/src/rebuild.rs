//! Rendering an earlier rendering again, from what was recorded of it.

use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{Answers, Hooks, Inputs, Occasion, Request, Source, Template, Version};

use crate::taken::Taken;
use crate::{Made, Options, Origin, Project, origin};

fn stale(why: &str) -> Diagnostic {
    Diagnostic::error("tpl::backport::stale_rendering", why)
}

impl Project<'_> {
    /// Renders what was taken again, and checks that it is the same.
    pub(crate) fn rebuild(
        &self,
        taken: &Taken,
        older: Option<&str>,
        options: &Options,
    ) -> Result<Made> {
        let origin = &taken.origin;
        let mut made = self.render_again(origin, older, options)?;
        let again = &made.rendered.origin;
        let is_same = match &taken.tree {
            Some(tree) => *tree == made.rendered.tree,
            None => {
                again.data == origin.data
                    && again.extends == origin.extends
                    && again.local_digest.is_none()
            }
        };
        if !is_same {
            let what = match origin.secrets.first() {
                Some(name) => {
                    format!("it needs the secret answer of that time, as `--answer {name}=VALUE`")
                }
                None => "its data, or something drawn at random, has changed".to_owned(),
            };
            return Err(stale(&format!(
                "rendering it again gives other files: {what}"
            )));
        }
        made.rendered.origin = origin.clone();
        Ok(made)
    }

    /// Random values come from `tree`, or else from the project's own files.
    pub(crate) fn render_again(
        &self,
        origin: &Origin,
        tree: Option<&str>,
        options: &Options,
    ) -> Result<Made> {
        let template = self.load_again(origin, options)?;
        let mut inputs = Inputs {
            recorded: self
                .answers_of(origin)?
                .ok_or_else(|| stale("the answers that it was made from are lost"))?,
            project: Some(self.location()),
            composed: origin.composed.clone(),
            strict_answers: false,
            interactive: false,
            ..options.inputs.clone()
        };
        inputs.recorded.extend(origin.former_answers());
        inputs.typed.retain(|name, _| origin.secrets.contains(name));
        inputs
            .supplied
            .retain(|name, _| origin.secrets.contains(name));
        if let Some(foreign) = &origin.foreign {
            let previous = match tree {
                Some(tree) => self.stored_files(tree, |_| true),
                None => self.committed_files(|| template.answer(&inputs)?.render_only(&|_| true)),
            }?;
            // From its own commit, so that no migration runs again.
            let update_from = template
                .source()
                .revision
                .commit
                .clone()
                .filter(|_| foreign.is_update);
            inputs.occasion = Occasion {
                update_from,
                ..foreign.occasion(previous)?
            };
        }
        self.render(template.answer(&inputs)?, &inputs)
    }

    /// From where the template is now, or else from where it was.
    fn load_again(&self, origin: &Origin, options: &Options) -> Result<Template> {
        let commit = origin
            .commit_name()
            .ok_or_else(|| stale("it was made from uncommitted changes to the template"))?;
        let load = |source: &str| {
            let request = self.request(source, Version::Named(commit.clone()), options);
            let root = if origin.answers.is_some() {
                origin.root.clone()
            } else {
                request.root.clone()
            };
            let kind = Some(
                origin
                    .foreign
                    .as_ref()
                    .map_or_default(|foreign| foreign.kind),
            );
            let hooks = if origin.ran_hooks {
                options.hooks
            } else {
                Hooks::Skip
            };
            let request = Request {
                root,
                kind,
                hooks,
                lenient: true,
                ..request
            };
            // Copier and Cookiecutter templates can read which revision was asked for.
            let version = origin.pin.clone().map_or(Version::Default, Version::Named);
            Template::from_source(
                Source::open(&request, &options.host)?,
                &Request { version, ..request },
                &options.host,
            )
        };
        match load(self.source()) {
            Err(_) if origin.source != self.source() => load(&origin.source),
            loaded => loaded,
        }
    }

    /// git-tpl 0.16 keeps only a digest, so its answers are looked for in the attachment's history.
    fn answers_of(&self, origin: &Origin) -> Result<Option<Answers>> {
        let fits = |answers: &Answers| origin::digest(answers) == origin.digest;
        if let Some(answers) = origin
            .answers
            .iter()
            .chain([&self.attachment.answers])
            .find(|answers| fits(answers))
        {
            return Ok(Some(answers.clone()));
        }
        for id in self
            .workspace
            .repository
            .list_commits(["HEAD", "--", &self.path])?
        {
            let attachment = self
                .workspace
                .store
                .commit(&id)?
                .and_then(|commit| self.attachment_in(&commit.tree).ok()?);
            if let Some(attachment) = attachment.filter(|attachment| fits(&attachment.answers)) {
                return Ok(Some(attachment.answers));
            }
        }
        Ok(None)
    }
}
