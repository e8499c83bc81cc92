//! `install`: put the pack into a ComfyUI as a user would, and see what that does to ComfyUI.

use super::{Pass, Verdict};
use crate::problem::{Fallible, Problem};
use crate::results::TorchTriple;
use crate::site::{Host, Site};

pub fn run(pass: &mut Pass<'_>, slot: &mut Option<Site>) -> Fallible<Verdict> {
    let (job, changed) = (pass.job, std::mem::take(pass.changed));
    let mut renewed = None;
    if let Some(mut site) = slot.take() {
        renewed = site
            .renew(job, &changed, pass.progress)?
            .map(|found| (site, found));
    }
    let (site, mut problems) = renewed.map_or_else(|| Site::new(job, pass.progress), Ok)?;
    let site = slot.insert(site);
    if !problems.iter().any(Problem::is_error) {
        site.start(job)?;
    }
    let Host::Fresh(installation) = &site.host else {
        super::registration::observe(pass, &site.api()?)?;
        return Ok(Verdict::new(
            problems,
            format!("attached to {}", site.api()?.url),
        ));
    };
    let misuses = pass.pack()?.check_internals(&installation.comfyui);
    problems.extend(misuses.into_iter().map(Problem::from));
    let packages = installation.packages()?;
    let version = |name: &str| packages.get(name).map(|package| package.version.clone());
    let provenance = &mut pass.results.provenance;
    provenance.python_version = installation.python_version();
    provenance.torch_version = version("torch");
    provenance.torch_triple = Some(TorchTriple {
        torch: version("torch"),
        torchvision: version("torchvision"),
        torchaudio: version("torchaudio"),
    });
    provenance.frontend_version = version("comfyui-frontend-package");
    pass.results.comfyui_commit = Some(installation.commit().to_owned());
    pass.results.comfyui_version = installation.comfyui_version();

    let named = [
        ("ComfyUI", &pass.results.comfyui_version),
        ("Python", &provenance.python_version),
        ("torch", &provenance.torch_version),
    ];
    let versions: Vec<_> = named
        .iter()
        .filter_map(|(name, version)| Some(format!("{name} {}", version.as_ref()?)))
        .collect();
    Ok(Verdict::new(problems, versions.join(", ")))
}
