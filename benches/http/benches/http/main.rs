//! `cargo bench -p ratewindow-bench-http [-- peer | tower | actix | core]`

mod actix;
mod core;
mod harness;
mod peer;
mod tower;
mod work;

use std::process::ExitCode;

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let parts = ["peer", "tower", "actix", "core"];
    if let Some(unknown) = chosen.iter().find(|name| !parts.contains(&name.as_str())) {
        eprintln!("no part is named {unknown:?}: choose from {parts:?}");
        return ExitCode::FAILURE;
    }
    let runs = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if runs("peer") {
        peer::run();
    }
    if runs("tower") {
        tower::run();
    }
    if runs("actix") {
        actix::run();
    }
    if runs("core") {
        core::run();
    }
    ExitCode::SUCCESS
}
