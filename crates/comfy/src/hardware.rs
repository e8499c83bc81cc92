//! The machine, in a few words.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use jigworks_harness::process::{self, Limits};

use crate::results::Hardware;

pub fn observe() -> Hardware {
    let system = field("/etc/os-release", "PRETTY_NAME", '=');
    let cpu =
        field("/proc/cpuinfo", "model name", ':').or_else(|| env::var("PROCESSOR_IDENTIFIER").ok());
    Hardware {
        os: format!(
            "{} {}",
            system.as_deref().unwrap_or(env::consts::OS),
            env::consts::ARCH
        ),
        cpu: cpu
            .or_else(apple_cpu)
            .unwrap_or_else(|| env::consts::ARCH.to_owned()),
        cuda: None,
    }
}

fn field(file: &str, name: &str, separator: char) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text
        .lines()
        .find(|line| line.starts_with(name))?
        .split_once(separator)?;
    Some(value.trim_matches([' ', '"']).to_owned())
}

fn apple_cpu() -> Option<String> {
    let mut command = cfg!(target_os = "macos").then(|| Command::new("sysctl"))?;
    command.args(["-n", "machdep.cpu.brand_string"]);
    let finished =
        process::run(command, Limits::timeout(Duration::from_secs(10)), |_, _| {}).ok()?;
    finished
        .succeeded()
        .then(|| finished.stdout.trim().to_owned())
}
