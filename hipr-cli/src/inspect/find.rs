//! Finds the images in a file.

use anyhow::{Context, Result, bail, ensure};
use hipr_compiler::{IMAGE_MAGIC, Target};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};

use super::image::Image;
use super::ptx;

/// Each distinct image that `file` embeds, or the one that it is.
pub fn images(file: &[u8]) -> Result<Vec<Image<'_>>> {
    const DAMAGED: &str = "it is truncated or damaged";
    if file.starts_with(&object::elf::ELFMAG) {
        let elf = object::File::parse(file).context(DAMAGED)?;
        elf.sections().try_for_each(|section| section.data().map(drop)).context(DAMAGED)?;
        if file[18..20] == object::elf::EM_AMDGPU.to_le_bytes() {
            return Ok(vec![Image::parse(file)?]);
        }
    } else if FileKind::parse(file) == Ok(FileKind::Archive) {
        let mut members = ArchiveFile::parse(file).context(DAMAGED)?.members();
        members.try_for_each(|member| member?.data(file).map(drop)).context(DAMAGED)?;
    } else if str::from_utf8(file).is_ok_and(|text| ptx::target(text).is_some()) {
        return Ok(vec![Image::parse(file)?]);
    } else {
        bail!("it is not a Linux program or library, an AMD code object or PTX");
    }

    let mut images = Vec::<Image>::new();
    for start in memchr::memmem::find_iter(file, IMAGE_MAGIC) {
        // The code that reads images holds the same eight bytes, with no target after them.
        let Some((target, len, rest)) = header(&file[start + IMAGE_MAGIC.len()..]) else { continue };
        let place = || format!("the {} image at byte {start} is damaged", target.name);
        let code = rest.get(..len).with_context(|| format!("it claims {len} bytes, and {} follow", rest.len()));
        let code = code.with_context(place)?;
        if images.iter().all(|image| image.code != code) {
            images.push(Image::parse(code).with_context(place)?);
        }
    }
    ensure!(!images.is_empty(), "it has no GPU code: it launches no hipr kernel, or was built with HIPR_TARGETS empty");
    images.sort_by_key(Image::rank);
    Ok(images)
}

fn header(bytes: &[u8]) -> Option<(Target, usize, &[u8])> {
    let (name, rest) = bytes.split_first_chunk::<16>()?;
    let (len, rest) = rest.split_first_chunk()?;
    let target = Target::named(str::from_utf8(name).ok()?.trim_end_matches('\0')).ok()?;
    Some((target, u64::from_le_bytes(*len) as usize, rest))
}
