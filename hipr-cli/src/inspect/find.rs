//! Finds the images of GPU code in a file.

use anyhow::{Context, Result, anyhow, bail, ensure};
use hipr_target::{Image as Embedded, ImageError, Target};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};

use super::image::Image;
use super::ptx;

/// Returns each distinct image that a program or library embeds. If `file` is itself a code object or PTX, that is the
/// one image.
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
    for start in memchr::memmem::find_iter(file, Embedded::MAGIC) {
        let place = |target: Target| format!("the {} image at byte {start} is damaged", target.name);
        let Embedded { target, code } = match Embedded::read(&file[start..]) {
            Ok(image) => image,
            Err(ImageError::NoHeader) => continue,
            Err(ImageError::Truncated { target, claimed, present }) => {
                return Err(anyhow!("it claims {claimed} bytes, and {present} follow").context(place(target)));
            }
        };
        if images.iter().all(|image| image.code != code) {
            images.push(Image::parse(code).with_context(|| place(target))?);
        }
    }
    ensure!(!images.is_empty(), "it has no GPU code: it launches no hipr kernel, or was built with HIPR_TARGETS empty");
    images.sort_by_key(Image::target_position);
    Ok(images)
}
