//! `results.json`, which later releases must keep reading: fields are only ever added.
//!
//! Every path is relative to the folder that holds the file, and uses `/`.

use jigworks_harness::Severity;
use jigworks_harness::run::{LeftOut, Status};
use serde::{Deserialize, Serialize};

pub const FILE: &str = "results.json";

/// A missing field takes its default, so the peer's files can be read too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    /// The pack's folder name.
    pub pack: String,
    pub timestamp: String,
    #[serde(alias = "platform")]
    pub lane: String,
    pub branch: String,
    pub hardware: Hardware,
    pub comfyui_version: Option<String>,
    pub comfyui_commit: Option<String>,
    pub commit_hash: Option<String>,
    /// Whether what was tested differs from that commit.
    pub dirty: bool,
    pub run_url: Option<String>,
    pub provenance: Provenance,
    /// Every planned level passed.
    pub success: bool,
    pub duration_seconds: f64,
    pub summary: Totals,
    pub levels: Vec<LevelResult>,
    pub workflows: Vec<WorkflowResult>,
    /// Findings that belong to no level.
    pub findings: Vec<Finding>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    pub os: String,
    pub cpu: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
}

/// What was observed, never what was asked for. `None` where the run did not get that far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub comfy_test_version: String,
    pub python_version: Option<String>,
    pub torch_version: Option<String>,
    pub torch_triple: Option<TorchTriple>,
    pub frontend_version: Option<String>,
    pub browser_version: Option<String>,
    pub install_mode: InstallMode,
    /// The levels that really ran.
    pub levels: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TorchTriple {
    pub torch: Option<String>,
    pub torchvision: Option<String>,
    pub torchaudio: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InstallMode {
    #[default]
    Fresh,
    Attach,
}

/// Counts of workflows. The total includes the skipped and the blocked.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub total: usize,
    pub passed: usize,
    pub failed: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LevelResult {
    pub name: String,
    pub status: Status,
    pub duration_seconds: f64,
    /// A few words on what it covered, or on what blocked it.
    #[serde(default)]
    pub remark: String,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    /// Relative to the pack.
    pub file: Option<String>,
    pub line: Option<usize>,
    /// That line of the file.
    pub excerpt: Option<String>,
    pub workflow: Option<String>,
    pub node_type: Option<String>,
    pub node_id: Option<String>,
    pub package: Option<String>,
    pub value: Option<String>,
    /// Several lines of plain text: a traceback, a program's output or a diff.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkflowStatus {
    Pass,
    Fail,
    /// This lane does not execute it.
    #[default]
    Skipped,
    /// A failure elsewhere kept it from running.
    Blocked,
}

/// A workflow's findings stand in their levels, with `workflow` set to its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowResult {
    pub name: String,
    /// Relative to the pack.
    pub file: String,
    pub status: WorkflowStatus,
    pub duration_seconds: f64,
    /// The message of its first error.
    pub error: Option<String>,
    pub hardware: Option<Hardware>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// The graph as loaded.
    pub screenshot: Option<String>,
    /// The graph after it ran.
    pub executed_screenshot: Option<String>,
    pub frames: Vec<Frame>,
    pub outputs: Vec<Output>,
    /// One for each file of the snapshot, if the workflow has one.
    pub comparisons: Vec<Comparison>,
    /// What the server printed while it ran.
    pub log: Option<String>,
    pub console_log: Option<String>,
}

/// Sizes are in GiB.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub ram: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vram: Option<Usage>,
    pub total_ram_gb: f64,
    /// How many samples were taken.
    pub samples: usize,
    pub timeline: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub peak: f64,
    pub avg: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub ram_gb: f64,
    pub vram_gb: Option<f64>,
}

/// A JPEG or PNG of the page, shown from this time until the next frame's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub seconds: f64,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    /// PNG or JPEG.
    Image,
    Text,
    File,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// The same in every run, and its name in the snapshot.
    pub name: String,
    pub kind: OutputKind,
    pub path: String,
    /// `None` for a file that a node wrote without reporting it.
    pub node_id: Option<String>,
    pub node_type: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Likeness {
    /// Equal, or within the tolerance.
    Same,
    Different,
    /// Recorded, but not produced.
    Missing,
    /// Produced, but not recorded.
    Unexpected,
    /// Recorded by this run.
    Written,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub name: String,
    pub kind: OutputKind,
    pub status: Likeness,
    pub expected: Option<String>,
    pub actual: Option<String>,
    /// A PNG that marks the pixels that differ, or a unified diff of text.
    pub difference: Option<String>,
    /// The difference in words.
    pub remark: Option<String>,
}
