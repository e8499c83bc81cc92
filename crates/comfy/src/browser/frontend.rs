//! One page for a whole run, and what it made of each workflow.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jigworks_harness::Result;
use jigworks_pack::Format;
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::{Console, Thrown, Web};
use super::gateway::Trust;
use super::{Chromium, Page};
use crate::document::Document;
use crate::problem::{Fallible, Problem};

/// How to start the browser.
#[derive(Clone, Debug)]
pub struct Setup {
    pub program: PathBuf,
    pub profile: PathBuf,
    pub height: u32,
    /// All that the page can reach: the server's host, then those that the pack's scripts name.
    pub hosts: Vec<String>,
    /// Makes whatever waits for the browser give up.
    pub cancelled: Arc<AtomicBool>,
}

/// What the page is to show.
#[derive(Clone, Debug)]
pub struct View {
    pub url: String,
    pub web: Web,
    /// A digest of the node definitions and the scripts. While it holds, so do the surveys.
    pub digest: String,
}

/// A node as the frontend has it once the workflow is loaded.
#[derive(Clone, Debug, Deserialize)]
pub struct LoadedNode {
    pub subgraph: Option<String>,
    pub index: usize,
    pub id: String,
    #[serde(rename = "type")]
    pub node_type: String,
    /// What saving would write.
    pub values: Value,
    pub widgets: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Conversion {
    pub nodes: Vec<LoadedNode>,
    /// Null if the frontend made none.
    pub prompt: Value,
    pub workflow: Value,
    failure: Option<Thrown>,
}

/// What came of loading a workflow.
#[derive(Debug, Default)]
pub struct Survey {
    pub conversion: Conversion,
    pub screenshot: Option<Vec<u8>>,
    /// Failures to load, and errors of the pack's JavaScript.
    pub problems: Vec<Problem>,
    pub console: Vec<String>,
}

pub struct Window {
    pub browser: Chromium,
    pub page: Page,
    /// The page without the pack's JavaScript, while it is needed.
    control: Option<Page>,
}

pub struct Frontend {
    setup: Setup,

    window: Option<Window>,
    view: Option<View>,
    /// Whether the window shows the view.
    is_shown: bool,
    pub version: Option<String>,
    /// What the pack's JavaScript threw while the page started.
    pub startup: Vec<Problem>,
    surveys: HashMap<String, Arc<Survey>>,
    controls: HashMap<String, Vec<LoadedNode>>,
    /// The surveyed workflows that have run without a node talking to the page.
    pub quiet: BTreeSet<String>,
}

impl Frontend {
    pub fn new(setup: Setup) -> Self {
        let (startup, surveys, controls, quiet) = Default::default();
        Self {
            setup,
            window: None,
            view: None,
            is_shown: false,
            version: None,
            startup,
            surveys,
            controls,
            quiet,
        }
    }

    /// Takes a rehearsal for the real thing, as far as it deserves.
    pub fn adopt(&mut self, view: &View, trust: &Trust) {
        let is_same = self
            .view
            .as_ref()
            .is_some_and(|rehearsed| rehearsed.web.folders == view.web.folders);
        self.view = (is_same && !matches!(trust, Trust::Nothing(_))).then(|| view.clone());
        if *trust != Trust::Full {
            self.surveys.clear();
        }
    }

    /// Loads the frontend, unless the page already has these nodes and scripts.
    pub fn show(&mut self, view: View) -> Result<()> {
        if self
            .view
            .as_ref()
            .is_some_and(|shown| (&shown.digest, &shown.url) == (&view.digest, &view.url))
        {
            return Ok(());
        }
        (self.view, self.is_shown) = (Some(view), false);
        self.surveys.clear();
        self.controls.clear();
        self.quiet.clear();
        self.use_window(|_| Ok(()))
            .inspect_err(|_| self.view = None)
    }

    pub fn web(&self) -> Web {
        self.view.as_ref().map_or_default(|view| view.web.clone())
    }

    /// Does something with the loaded page. After a failure, the next use gets a new browser.
    pub fn use_window<T>(&mut self, action: impl FnOnce(&mut Window) -> Result<T>) -> Result<T> {
        let mut window = self
            .window
            .take()
            .map_or_else(|| Window::open(&self.setup), Ok)?;
        if !std::mem::take(&mut self.is_shown)
            && let Some(view) = &self.view
        {
            window.visit(&view.url)?;
            self.startup = view
                .web
                .problems(&window.call::<Console>("drain", &json!([]))?.errors);
            let version = window
                .browser
                .call(None, "Browser.getVersion", &json!({}))?;
            self.version = version["product"].as_str().map(str::to_owned);
        }
        let result = action(&mut window)?;
        (self.window, self.is_shown) = (Some(window), true);
        Ok(result)
    }

    pub fn survey(&mut self, document: &Document, with_screenshot: bool) -> Fallible<Arc<Survey>> {
        if let Some(survey) = self.surveys.get(&document.digest) {
            return Ok(survey.clone());
        }
        let web = self.web();
        let mut survey =
            self.use_window(|window| window.survey(document, &web, with_screenshot))?;
        survey.problems.retain(|problem| {
            !self
                .startup
                .iter()
                .any(|known| known.diagnostic == problem.diagnostic)
        });
        let survey = Arc::new(survey);
        self.surveys.insert(document.digest.clone(), survey.clone());
        Ok(survey)
    }

    /// A workflow's nodes in a second page, which lacks the pack's JavaScript.
    pub fn without_pack(&mut self, document: &Document) -> Result<Vec<LoadedNode>> {
        if let Some(nodes) = self.controls.get(&document.digest) {
            return Ok(nodes.clone());
        }
        let (height, Some(view)) = (self.setup.height, self.view.clone()) else {
            return Ok(Vec::new());
        };
        let nodes = self.use_window(|window| {
            let control = window.control.take();
            let is_new = control.is_none();
            let control = control.map_or_else(
                || Page::new(&mut window.browser, height, &view.web.names()),
                Ok,
            )?;
            let own = std::mem::replace(&mut window.page, control);
            if is_new {
                window.visit(&view.url)?;
            }
            let nodes = window.survey(document, &view.web, false)?.conversion.nodes;
            window.control = Some(std::mem::replace(&mut window.page, own));
            Ok(nodes)
        })?;
        self.controls.insert(document.digest.clone(), nodes.clone());
        Ok(nodes)
    }

    pub fn close_control(&mut self) -> Result<()> {
        let Some(window) = &mut self.window else {
            return Ok(());
        };
        window
            .control
            .take()
            .map_or(Ok(()), |page| page.close(&mut window.browser))
    }
}

impl Window {
    fn open(setup: &Setup) -> Result<Self> {
        let mut browser = Chromium::launch(setup)?;
        let page = Page::new(&mut browser, setup.height, &[])?;
        Ok(Self {
            browser,
            page,
            control: None,
        })
    }

    fn visit(&mut self, url: &str) -> Result<()> {
        self.page.visit(&mut self.browser, url)?;
        self.call::<Value>("ready", &json!([])).map(drop)
    }

    pub fn call<T: serde::de::DeserializeOwned>(
        &mut self,
        function: &str,
        arguments: &Value,
    ) -> Result<T> {
        self.page.call(&mut self.browser, function, arguments)
    }

    /// Gives what loading threw, if anything.
    pub fn load(&mut self, document: &Document) -> Result<Option<Thrown>> {
        let workflow = &document.workflow;
        self.call(
            "load",
            &json!([document.name, workflow.json, workflow.format == Format::Api]),
        )
    }

    fn survey(&mut self, document: &Document, web: &Web, with_screenshot: bool) -> Result<Survey> {
        let mut survey = Survey::default();
        let mut failure = self.load(document)?.map(|thrown| ("load", thrown));
        if with_screenshot {
            survey.screenshot = Some(self.page.screenshot(&mut self.browser)?);
        }
        if document.workflow.format == Format::Api {
            survey.conversion.prompt = document.workflow.json.clone();
        } else if failure.is_none() {
            survey.conversion = self.call("convert", &json!([]))?;
            failure = survey
                .conversion
                .failure
                .take()
                .map(|thrown| ("make a prompt of", thrown));
        }
        let mut console: Console = self.call("drain", &json!([]))?;
        if let Some((verb, thrown)) = failure {
            let problem = Problem::error(
                "comfy::browser::load_failed",
                format!("the frontend cannot {verb} it: {}", thrown.message),
            );
            let problem = problem
                .detail(&thrown.stack)
                .help("open it in ComfyUI, repair it and save it again");
            survey.problems.push(match web.place(&thrown.stack) {
                Some((file, line)) => problem.at(&web.pack, &file, line),
                None => document.whole(problem),
            });
            console
                .errors
                .retain(|error| error.message != thrown.message);
        }
        survey.problems.extend(web.problems(&console.errors));
        survey.console = console.lines;
        Ok(survey)
    }
}
