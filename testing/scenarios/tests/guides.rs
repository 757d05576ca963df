//! The guides' links have to work both as Markdown and in rustdoc, which checks neither anchors
//! nor links to files.

use std::fs;
use std::path::Path;

/// The folder of each crate, and the guides that it renders.
const GUIDES: [(&str, &[&str]); 5] = [
    (
        ".",
        &["governor", "headers", "hyper", "performance", "plans", "policies", "waiting", "windows"],
    ),
    ("adapters/actix", &["actix"]),
    ("adapters/redis", &["redis"]),
    ("adapters/reqwest", &["pacer"]),
    ("adapters/tower", &["tower"]),
];

fn read(path: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    fs::read_to_string(root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A page without its code blocks.
fn prose(page: &str) -> String {
    read(&format!("docs/{page}.md")).split("```").step_by(2).collect()
}

fn between<'a>(text: &'a str, open: &'a str, close: char) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| rest.split(close).next())
}

fn has_heading(page: &str, anchor: &str) -> bool {
    prose(page).lines().filter(|line| line.starts_with('#')).any(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
    })
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    for (folder, guides) in GUIDES {
        let rustdoc_links = read(&format!("{folder}/src/guide-links.md"));
        for guide in guides {
            let text: String = prose(guide).split('`').step_by(2).collect();
            for target in between(&text, "](", ')') {
                let is_heading = target.strip_prefix('#').is_some_and(|it| has_heading(guide, it));
                assert!(is_heading, "{guide}: ({target}) must be a heading, or a reference link");
            }
            for label in between(&text, "][", ']') {
                let (page, anchor) = label.split_at(label.find('#').unwrap_or(label.len()));
                let definition = format!("\n[{label}]: {page}.md{anchor}\n");
                assert!(text.contains(&definition), "{guide} lacks{definition}");
                assert!(rustdoc_links.contains(&format!("[{label}]: ")), "{folder}: [{label}]");
                let exists = match anchor.strip_prefix('#') {
                    Some(anchor) => has_heading(page, anchor),
                    None => !prose(page).is_empty(),
                };
                assert!(exists, "{guide}: [{label}] leads nowhere");
            }
        }
    }
}
