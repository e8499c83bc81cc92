//! One workflow's run: the server executes it while the page follows, and all is saved.

use std::fmt::Write as _;
use std::time::{Duration, Instant};

use jigworks_harness::{Result, text};
use jigworks_pack::Level;
use serde_json::{Value, json};

use super::capture::{Surveyed, save_console};
use super::refusals::Refusals;
use super::{Pass, outputs, snapshots};
use crate::browser::FRAME;
use crate::browser::errors::Console;
use crate::browser::frontend::Window;
use crate::document::Document;
use crate::problem::{Fallible, Problem};
use crate::results::{Frame, Resources, Sample, Usage};
use crate::server::prompt::{Follower, GIB, Trace};
use crate::site::Site;

pub struct Execution<'a, 'b> {
    pass: &'a mut Pass<'b>,
    site: &'a mut Site,
    document: &'a Document,
    surveyed: &'a Surveyed,
}

#[derive(Default)]
pub struct Ran {
    pub problems: Vec<Problem>,
    pub remark: String,
    /// The server's messages, if the page has yet to be shown them.
    pub unshown: Option<Vec<Value>>,
    /// An attached server is lost, and that one cannot be replaced.
    pub is_last: bool,
}

impl<'a, 'b> Execution<'a, 'b> {
    pub fn new(pass: &'a mut Pass<'b>, site: &'a mut Site, surveyed: &'a Surveyed) -> Self {
        Self {
            pass,
            site,
            document: &surveyed.0,
            surveyed,
        }
    }

    pub fn run(&mut self, has_snapshot: bool) -> Fallible<Ran> {
        let (document, catalog) = (self.document, self.site.catalog()?);
        let prompt = &self.surveyed.1.conversion.prompt;
        let refusals = Refusals {
            document,
            prompt,
            catalog: &catalog.nodes,
            is_executed: true,
        };
        let mut ran = Ran {
            problems: refusals.unknown_nodes(),
            ..Ran::default()
        };
        if !ran.problems.is_empty() {
            return Ok(ran);
        }
        // When watching, verdicts come first: a workflow that never talks to the page is shown later.
        let is_live = !self.site.shown()?.quiet.contains(&document.digest);
        self.site.api()?;
        let before = outputs::on_disk(self.site);
        if is_live {
            self.raise_curtain()?;
        }
        let started = Instant::now();
        let mut trace = self.follow(is_live)?;
        if trace.was_cached && self.site.is_attached() {
            // ComfyUI empties its cache between prompts, and may have been asked a moment too late.
            trace = self.follow(is_live)?;
        }
        self.save_trace(&trace, started)?;
        ran.problems = refusals.of(&trace.answer);
        ran.problems.append(&mut trace.problems);
        if trace.was_cached {
            ran.problems.push(Problem::error(
                "comfy::execution::cached",
                "ComfyUI served it from its cache, so its nodes did not run",
            ));
        }
        if trace.is_fatal {
            ran.is_last = self.site.is_attached();
            if let (Some(server), _) = self.site.server_and_page() {
                server.stop();
            }
        } else if let Some(id) = trace.answer["prompt_id"].as_str() {
            let produced = outputs::collect(self.pass, self.site, (&document.name, id), &before)?;
            ran.remark = text::count(produced.len(), "output");
            if has_snapshot && !ran.problems.iter().any(Problem::is_error) {
                ran.remark +=
                    snapshots::check(self.pass, &document.name, &produced, &mut ran.problems)?;
            }
        }
        if is_live {
            ran.problems.extend(self.lower_curtain(started)?);
        } else {
            ran.unshown = Some(std::mem::take(&mut trace.messages));
        }
        if !trace.is_chatty && !trace.is_fatal {
            self.site.shown()?.quiet.insert(document.digest.clone());
        }
        Ok(ran)
    }

    fn follow(&mut self, is_live: bool) -> Fallible<Trace> {
        let (api, pack, conversion) = (
            self.site.api()?,
            self.site.pack.clone(),
            &self.surveyed.1.conversion,
        );
        let mut request = json!({ "prompt": conversion.prompt });
        if !conversion.workflow.is_null() {
            request["extra_data"] = json!({ "extra_pnginfo": { "workflow": conversion.workflow } });
        }
        let (server, frontend) = self.site.server_and_page();
        let (mut frontend, mut failure) = (frontend.filter(|_| is_live), None);
        // The two screenshots are the first and last frames, and a quick workflow needs no more.
        let head_start = if self.pass.job.plan.has(Level::StaticCapture) {
            FRAME
        } else {
            Duration::ZERO
        };
        let mut cue = self
            .pass
            .job
            .plan
            .has(Level::Execution)
            .then(|| Instant::now() + head_start);
        let mut trace = Follower {
            api: &api,
            server,
            pack: &pack,
            timeout: self.pass.job.config.timeout,
        }
        .run(request, |messages| {
            if let Some(page) = &mut frontend
                && let Err(error) = page.use_window(|window| {
                    if cue.take_if(|cue| *cue <= Instant::now()).is_some() {
                        window.page.start_recording(&mut window.browser)?;
                    }
                    relay(window, messages)
                })
            {
                (frontend, failure) = (None, Some(error));
            }
        })?;
        trace.problems.extend(failure.map(Problem::from));
        Ok(trace)
    }

    /// Shows the page a run that is over.
    pub fn replay(&mut self, messages: &[Value]) -> Fallible<Vec<Problem>> {
        self.raise_curtain()?;
        let started = Instant::now();
        self.site
            .shown()?
            .use_window(|window| relay(window, messages))?;
        self.lower_curtain(started)
    }

    /// Puts the workflow in the page.
    fn raise_curtain(&mut self) -> Fallible<()> {
        let document = self.document;
        Ok(self.site.shown()?.use_window(|window| {
            window.load(document)?;
            // What loading throws was reported when the workflow was surveyed.
            window.call::<Console>("drain", &json!([]))?;
            window
                .page
                .tell(&mut window.browser, "relay", &json!([[], false]))
        })?)
    }

    /// Takes the last picture, and gives what the pack's scripts threw meanwhile.
    fn lower_curtain(&mut self, started: Instant) -> Fallible<Vec<Problem>> {
        let (name, frontend) = (&self.document.name, self.site.shown()?);
        let (picture, frames, console) = frontend.use_window(|window| {
            window
                .page
                .tell(&mut window.browser, "relay", &json!([[], true]))?;
            let frames = window.page.stop_recording(&mut window.browser)?;
            Ok((
                window.page.screenshot(&mut window.browser)?,
                frames,
                window.call::<Console>("drain", &json!([]))?,
            ))
        })?;
        let picture = self
            .pass
            .output
            .write(format!("screenshots/{name}_executed.png"), picture)?;
        let frames = frames.iter().enumerate().map(|(index, (time, bytes))| {
            let path = self
                .pass
                .output
                .write(format!("videos/{name}/{index:04}.jpg"), bytes)?;
            Ok(Frame {
                seconds: time.saturating_duration_since(started).as_secs_f64(),
                path,
            })
        });
        let frames: Vec<_> = frames.collect::<Result<_>>()?;
        let is_recorded = self.pass.job.plan.has(Level::Execution);
        self.pass.record(name, |record| {
            let first = record
                .screenshot
                .clone()
                .map(|path| Frame { seconds: 0.0, path });
            let last = Frame {
                seconds: started.elapsed().as_secs_f64(),
                path: picture.clone(),
            };
            record.frames.extend(
                first
                    .into_iter()
                    .chain(frames)
                    .chain([last])
                    .filter(|_| is_recorded),
            );
            record.executed_screenshot = Some(picture);
        });
        save_console(
            self.pass,
            name,
            &[&self.surveyed.1.console[..], &console.lines].concat(),
        )?;
        let mut problems = frontend.web().problems(&console.errors);
        problems.retain(|problem| !self.surveyed.1.problems.contains(problem));
        Ok(problems)
    }

    fn save_trace(&mut self, trace: &Trace, started: Instant) -> Fallible<()> {
        let (name, duration) = (&self.document.name, started.elapsed().as_secs_f64());
        let total_ram_gb = self.pass.total_ram / GIB;
        let log = self
            .pass
            .output
            .write(format!("logs/{name}.log"), &trace.log)?;
        let mut table = format!("# total_ram_gb={total_ram_gb:.2}\nt,ram_gb,vram_gb\n");
        for Sample {
            seconds,
            ram_gb,
            vram_gb,
        } in &trace.samples
        {
            let vram = vram_gb.map_or_default(|vram| format!("{vram:.3}"));
            writeln!(table, "{seconds:.2},{ram_gb:.3},{vram}").ok();
        }
        self.pass
            .output
            .write(format!("logs/{name}_resources.csv"), table)?;
        let resources =
            usage(trace.samples.iter().map(|sample| sample.ram_gb)).map(|ram| Resources {
                ram,
                vram: usage(trace.samples.iter().filter_map(|sample| sample.vram_gb)),
                total_ram_gb,
                samples: trace.samples.len(),
                timeline: trace.samples.clone(),
            });
        let hardware = Some(self.pass.results.hardware.clone());
        self.pass.record(name, |record| {
            (
                record.log,
                record.resources,
                record.hardware,
                record.duration_seconds,
            ) = (Some(log), resources, hardware, duration);
        });
        Ok(())
    }
}

fn relay(window: &mut Window, messages: &[Value]) -> Result<()> {
    if !messages.is_empty() {
        window
            .page
            .tell(&mut window.browser, "relay", &json!([messages, false]))?;
    }
    window.browser.pump()
}

fn usage(sizes: impl Iterator<Item = f64>) -> Option<Usage> {
    let (count, sum, peak) = sizes.fold((0.0, 0.0, 0.0), |(count, sum, peak), size| {
        (count + 1.0, sum + size, size.max(peak))
    });
    (count > 0.0).then(|| Usage {
        peak,
        avg: sum / count,
    })
}
