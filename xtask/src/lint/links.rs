//! Checks that each link in the manual to a file or a heading of this repository leads somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::shell::root;

/// The folders whose Markdown files are checked.
const FOLDERS: [&str; 3] = ["", "docs", "examples"];

pub fn check() -> Result<()> {
    let mut broken = Vec::new();
    for folder in FOLDERS {
        for entry in fs::read_dir(root().join(folder))? {
            let page = entry?.path();
            if page.extension().is_some_and(|extension| extension == "md") {
                broken.extend(broken_links(&page)?.iter().map(|link| format!("{}: {link}", page.display())));
            }
        }
    }
    ensure!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
    Ok(())
}

/// The destination of each relative link in `page` whose file or heading is missing.
fn broken_links(page: &Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(page)?;
    let links = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    let exists = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() { PathBuf::from(page) } else { page.with_file_name(file) };
        let has_anchor = |text: String| anchors(&text).iter().any(|found| found == anchor);
        if anchor.is_empty() { path.exists() } else { fs::read_to_string(path).is_ok_and(has_anchor) }
    };
    Ok(links.filter(|link| !link.contains("://") && !exists(link)).collect())
}

/// The anchor of each heading, as GitHub makes it: in lower case, with hyphens for spaces and no other punctuation.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(part) | Event::Code(part) => heading += &part,
            Event::End(TagEnd::Heading(_)) => {
                let kept = heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
                anchors.push(kept.replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_files_and_headings_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let page = folder.path().join("page.md");
        let links = "[a](#amds-hipr-command) [b](page.md) [c](https://example.org) [d](gone.md) [e](page.md#gone)";
        fs::write(&page, format!("# AMD's `hipr` command\n\n{links}")).unwrap();
        assert_eq!(broken_links(&page).unwrap(), ["gone.md", "page.md#gone"]);
    }
}
