//! Reading what the probe records, and turning its faults into findings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::problem::Problem;
use crate::traceback;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Record {
    /// The process that will import the packs exists.
    Started {
        pid: u32,
        port: u16,
        preloaded: Vec<PathBuf>,
        forks: bool,
    },
    Ready {
        nodes: Vec<String>,
        web: BTreeMap<String, PathBuf>,
    },
    /// A forked server ended; a negative status is a signal.
    Exited {
        status: i32,
    },
    /// The preloading process has no server.
    Idle,
    /// What is about to be constructed or executed.
    Node {
        node_type: String,
        node_id: Option<String>,
    },
    Finished,
    Memory {
        seconds: f64,
        ram: f64,
        vram: Option<f64>,
    },
    Fault(Fault),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
    file: Option<PathBuf>,
    line: Option<usize>,
    node_type: Option<String>,
    node_id: Option<String>,
    package: Option<String>,
    value: Option<String>,
    detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    PrestartupFailed,
    ImportFailed,
    NoMappings,
    OtherPackFailed,
    DefinitionRaised,
    IdTaken,
    ConstructorRaised,
    FunctionMissing,
    ParametersMismatch,
    ReturnLength,
    ReturnUnused,
    TensorShape,
    TensorNan,
    WorkerDied,
    HookFailed,
}

impl Kind {
    pub fn problem(self, message: &str) -> Problem {
        let (code, help) = match self {
            Self::PrestartupFailed => (
                "comfy::registration::prestartup_failed",
                "make the script run in a fresh ComfyUI",
            ),
            Self::ImportFailed => (
                "comfy::registration::import_failed",
                "fix the error, or add the missing package to requirements.txt",
            ),
            Self::NoMappings => (
                "comfy::registration::no_nodes",
                "export NODE_CLASS_MAPPINGS or comfy_entrypoint from __init__.py, with the pack's nodes",
            ),
            Self::OtherPackFailed => (
                "comfy::registration::other_pack_failed",
                "see server.log; workflows that use its nodes will fail",
            ),
            Self::DefinitionRaised => (
                "comfy::registration::definition_raised",
                "ComfyUI leaves this node out: make its definition work in a fresh ComfyUI",
            ),
            Self::IdTaken => (
                "comfy::registration::id_taken",
                "give the node an id of its own",
            ),
            Self::ConstructorRaised => (
                "comfy::instantiation::constructor_raised",
                "ComfyUI constructs a node without arguments; load models and files when it runs",
            ),
            Self::FunctionMissing => (
                "comfy::instantiation::function_missing",
                "name one of the class's methods",
            ),
            Self::ParametersMismatch => (
                "comfy::instantiation::parameters_mismatch",
                "ComfyUI passes each input by name, and leaves out an optional one that is not connected",
            ),
            Self::ReturnLength | Self::ReturnUnused => (
                "comfy::execution::return_length",
                "return a tuple with one value for each output, as in `return (image,)`",
            ),
            Self::TensorShape => (
                "comfy::execution::tensor_shape",
                "ComfyUI's own nodes cannot take this: reshape it before returning it",
            ),
            Self::TensorNan => (
                "comfy::execution::tensor_nan",
                "look for a division by zero or an overflow",
            ),
            Self::WorkerDied => (
                "comfy::execution::worker_died",
                "after this, a user's ComfyUI runs nothing until it is restarted",
            ),
            Self::HookFailed => (
                "comfy::custom::hook_failed",
                "the hook's output is in session.log",
            ),
        };
        Problem::error(code, message)
            .help(help)
            .error_only_if(!matches!(self, Self::OtherPackFailed | Self::ReturnUnused))
    }
}

impl Fault {
    /// `installed` is the copy of the pack that Python ran.
    pub fn to_problem(&self, installed: &Path) -> Problem {
        let mut problem = self
            .kind
            .problem(&self.message)
            .detail(self.detail.as_deref().unwrap_or_default());
        if let Some(file) = self
            .file
            .as_ref()
            .and_then(|file| traceback::within(file, installed))
        {
            problem = problem.at(installed, &file, self.line);
        }
        problem.about.node_type.clone_from(&self.node_type);
        problem.about.node_id.clone_from(&self.node_id);
        problem.about.package.clone_from(&self.package);
        problem.about.value.clone_from(&self.value);
        problem
    }
}

/// A file that another process appends lines to.
#[derive(Debug)]
pub struct Tail {
    pub path: PathBuf,
    offset: u64,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// The whole lines that are new. A file that is not there yet has none.
    pub fn lines(&mut self) -> String {
        let mut bytes = Vec::new();
        if let Ok(mut file) = File::open(&self.path) {
            file.seek(SeekFrom::Start(self.offset))
                .and_then(|_| file.read_to_end(&mut bytes))
                .ok();
        }
        bytes.truncate(
            bytes
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |index| index + 1),
        );
        self.offset += bytes.len() as u64;
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn records(&mut self) -> Vec<Record> {
        self.lines()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}
