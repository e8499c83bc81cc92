//! ComfyUI's real frontend in a headless Chromium.

mod cdp;
pub mod errors;
pub mod frontend;
mod gateway;
pub mod stage;

use std::time::Instant;

use jigworks_harness::{Diagnostic, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::cdp::{Chromium, FRAME, find};

const SCRIPT: &str = include_str!("page.js");

/// A window that shows the frontend, with `page.js` in it.
pub struct Page {
    target: Value,
    session: String,
}

impl Page {
    /// A blank window. It will not load the extensions named in `without`.
    pub fn new(browser: &mut Chromium, height: u32, without: &[&str]) -> Result<Self> {
        let blank = json!({ "url": "about:blank", "newWindow": true });
        let target = browser.call(None, "Target.createTarget", &blank)?["targetId"].take();
        let attached = browser.call(
            None,
            "Target.attachToTarget",
            &json!({ "targetId": target, "flatten": true }),
        )?;
        let page = Self {
            target,
            session: attached["sessionId"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
        };
        let size = json!({ "width": height * 16 / 9, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let source = format!(
            "if (window === top) ({SCRIPT})({})",
            json!({ "withoutPack": without })
        );
        for (method, parameters) in [
            ("Page.enable", json!({})),
            ("Inspector.enable", json!({})),
            ("Emulation.setDeviceMetricsOverride", size),
            (
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": source }),
            ),
        ] {
            browser.call(Some(&page.session), method, &parameters)?;
        }
        Ok(page)
    }

    /// Begins to load the frontend.
    pub fn visit(&self, browser: &mut Chromium, url: &str) -> Result<()> {
        let answer = browser.call(Some(&self.session), "Page.navigate", &json!({ "url": url }))?;
        answer["errorText"].as_str().map_or(Ok(()), |error| {
            Err(Diagnostic::error(
                cdp::FAILED,
                format!("cannot open {url}: {error}"),
            ))
        })
    }

    /// Calls a function of `page.js`.
    pub fn call<T: DeserializeOwned>(
        &self,
        browser: &mut Chromium,
        function: &str,
        arguments: &Value,
    ) -> Result<T> {
        let mut answer = browser.call(
            Some(&self.session),
            "Runtime.evaluate",
            &evaluation(function, arguments),
        )?;
        let failed = |why: &str| {
            Diagnostic::error(
                cdp::FAILED,
                format!("the frontend failed to {function}: {why}"),
            )
        };
        if let Some(thrown) = answer.get("exceptionDetails") {
            return Err(failed(
                thrown["exception"]["description"]
                    .as_str()
                    .unwrap_or("it threw"),
            ));
        }
        let text = answer["result"]["value"].take();
        serde_json::from_str(text.as_str().unwrap_or("null"))
            .map_err(|error| failed(&error.to_string()))
    }

    /// The same, without waiting.
    pub fn tell(&self, browser: &mut Chromium, function: &str, arguments: &Value) -> Result<()> {
        browser
            .send(
                Some(&self.session),
                "Runtime.evaluate",
                &evaluation(function, arguments),
            )
            .map(drop)
    }

    /// A PNG of the whole graph, once its previews are drawn.
    pub fn screenshot(&self, browser: &mut Chromium) -> Result<Vec<u8>> {
        self.call::<Value>(browser, "settle", &json!([]))?;
        let parameters = json!({ "format": "png", "optimizeForSpeed": true });
        cdp::picture(
            &browser.call(Some(&self.session), "Page.captureScreenshot", &parameters)?["data"],
        )
    }

    pub fn start_recording(&self, browser: &mut Chromium) -> Result<()> {
        let parameters =
            json!({ "format": "jpeg", "quality": 70, "maxWidth": 1280, "maxHeight": 720 });
        browser
            .call(Some(&self.session), "Page.startScreencast", &parameters)
            .map(drop)
    }

    pub fn stop_recording(&self, browser: &mut Chromium) -> Result<Vec<(Instant, Vec<u8>)>> {
        browser.call(Some(&self.session), "Page.stopScreencast", &json!({}))?;
        Ok(browser.take_frames())
    }

    pub fn close(self, browser: &mut Chromium) -> Result<()> {
        browser
            .call(
                None,
                "Target.closeTarget",
                &json!({ "targetId": self.target }),
            )
            .map(drop)
    }
}

/// Values cross as JSON text: it is quicker than the protocol's own form, and drops `undefined`.
fn evaluation(function: &str, arguments: &Value) -> Value {
    let arguments = Value::from(arguments.to_string());
    let expression = format!(
        "(async () => JSON.stringify(await comfyTest.{function}(...JSON.parse({arguments}))))()"
    );
    json!({ "expression": expression, "awaitPromise": true, "returnByValue": true })
}
