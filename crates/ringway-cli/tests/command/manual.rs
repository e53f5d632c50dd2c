//! The manual's links lead somewhere, and its promises name tests that exist.

use std::{
    fs,
    path::{Path, PathBuf},
};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn pages() -> Vec<PathBuf> {
    let entries = |folder| fs::read_dir(Path::new(TOP).join(folder)).unwrap();
    let paths = |folder| entries(folder).map(|entry| entry.unwrap().path());
    let readmes = paths("languages").chain([TOP.into()]).map(|folder| folder.join("README.md"));
    let is_page = |path: &PathBuf| path.is_file() && path.extension().is_some_and(|it| it == "md");
    paths("docs").chain(readmes).filter(is_page).collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The text and the target of each link.
fn links(prose: &str) -> impl Iterator<Item = (&str, &str)> {
    prose.match_indices("](").filter_map(|(at, _)| {
        Some((prose[..at].rsplit_once('[')?.1, prose[at + 2..].split_once(')')?.0))
    })
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let slug = |heading: &str| {
        let heading = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    prose(page).lines().any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn every_link_and_anchor_exists() {
    let (mut broken, mut count) = (Vec::new(), 0);
    for page in pages() {
        for (_, target) in links(&prose(&page)).filter(|(_, target)| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !(anchor.is_empty() || has_anchor(&file, anchor)) {
                broken.push(format!("{}: {target}", page.strip_prefix(TOP).unwrap().display()));
            }
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 100, "of {count} links, these are broken: {broken:#?}");
}

#[test]
fn every_promise_names_a_test_that_exists() {
    let page = Path::new(TOP).join("docs/promises.md");
    let prose = prose(&page);
    let promises: Vec<_> = prose.split(". **").skip(1).collect();
    assert!(promises.len() > 10);
    for promise in promises {
        let tests: Vec<_> = links(promise).filter(|(text, _)| text.starts_with('`')).collect();
        assert!(!tests.is_empty(), "no test holds {promise}");
        for (name, file) in tests {
            let source = fs::read_to_string(page.with_file_name(file)).unwrap();
            let name = name.trim_matches('`');
            let heads = [format!("fn {name}("), format!("fn {name}<"), format!("def {name}(")];
            assert!(heads.iter().any(|head| source.contains(head)), "{file} has no {name}");
        }
    }
}
