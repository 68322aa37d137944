//! The compile-time check that the host and the device agree on the layouts of a kernel's parameters.

use super::{Layout, Signature};

/// What the device build found for one kernel instance and vendor: the entry's symbol, the vendor's name, and
/// [`Descriptor::layouts`](super::Descriptor::layouts).
type Layouts = (&'static str, &'static str, &'static [u64]);

/// The images of one module, and the layouts that their kernels expect.
///
/// They are one value so that no kernel can be checked against one module and launched from another.
#[derive(Debug)]
pub struct Built<Images> {
    images: Images,
    layouts: Option<&'static [Layouts]>,
}

impl<Images> Built<Images> {
    /// Pairs a module's images with the layouts that their kernels expect.
    ///
    /// # Safety
    ///
    /// `images` and `layouts` must come from the same device build. `layouts` may be `None` only if there are no
    /// images.
    pub const unsafe fn new(images: Images, layouts: Option<&'static [Layouts]>) -> Self {
        Self { images, layouts }
    }

    /// The code for each target.
    pub const fn images(&self) -> &Images {
        &self.images
    }

    /// The layouts, if there was a device build.
    pub const fn layouts(&self) -> Option<&'static [Layouts]> {
        self.layouts
    }
}

/// What a GPU has for the type of a constant, or of a function's parameter, that lacks `#[hipr::device]`. No code that
/// was written for the item compiles with it.
pub struct Unmarked;

/// The result of checking a kernel: the message of a compile error, or no message if it passed.
///
/// Constant evaluation cannot use `format!`, so the message is assembled in a fixed buffer.
pub struct Verdict {
    text: [u8; 512],
    len: usize,
}

impl Verdict {
    const PASSED: Self = Self { text: [0; 512], len: 0 };

    /// Checks that the kernel's signature is valid, and then, if there was a device build, that each vendor's layouts
    /// for the entry `symbol` match the host's.
    pub const fn of(signature: &Signature, symbol: &str, built: Option<&[Layouts]>) -> Self {
        if let Some(fault) = signature.fault() {
            return Self::from_pieces(&[fault]);
        }
        let Some(mut built) = built else { return Self::PASSED };
        let mut found = false;
        while let [(entry, vendor, layouts), rest @ ..] = built {
            built = rest;
            if !equal(entry.as_bytes(), symbol.as_bytes()) {
                continue;
            }
            found = true;
            let mut index = 0;
            while index <= signature.parameters.len() {
                if index >= layouts.len() || !signature.layout(index).satisfies(Layout(layouts[index])) {
                    return Self::mismatch(signature, index, vendor);
                }
                index += 1;
            }
        }
        if found {
            Self::PASSED
        } else {
            Self::from_pieces(&["kernel `", signature.name, "` is not part of its module's device build"])
        }
    }

    /// The error message, or `None` if the kernel passed.
    pub const fn message(&self) -> Option<&str> {
        match str::from_utf8(self.text.split_at(self.len).0) {
            Ok(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// The error for a layout that differs on `vendor`. `index` is a parameter's, or one past the last for the block's
    /// shape.
    const fn mismatch(signature: &Signature, index: usize, vendor: &str) -> Self {
        if index == signature.parameters.len() {
            return Self::from_pieces(&[
                "the block of kernel `",
                signature.name,
                "` is another shape on ",
                vendor,
                " GPUs",
            ]);
        }
        Self::from_pieces(&[
            "the type in parameter `",
            signature.parameters[index].name,
            "` of kernel `",
            signature.name,
            "` is laid out differently on ",
            vendor,
            " GPUs, in its size, fields or discriminants; the usual causes are a `cfg` in a device dependency, and a \
             128-bit integer, which AMD aligns to 8: wrap it in a `#[repr(C, align(16))]` struct",
        ])
    }

    /// Concatenates `pieces` into a message, leaving out any piece that does not fit.
    const fn from_pieces(mut pieces: &[&str]) -> Self {
        let mut verdict = Self::PASSED;
        while let [piece, rest @ ..] = pieces {
            if piece.len() <= verdict.text.len() - verdict.len {
                verdict.text.split_at_mut(verdict.len).1.split_at_mut(piece.len()).0.copy_from_slice(piece.as_bytes());
                verdict.len += piece.len();
            }
            pieces = rest;
        }
        verdict
    }
}

/// `a == b`, which a `const fn` cannot write for slices.
const fn equal(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}

#[cfg(test)]
mod tests {
    use core::num::{NonZeroU8, NonZeroU32};

    use super::*;
    use crate::DeviceCopy;
    use crate::abi::{Parameter, Shape, Word};

    /// Whether the host may launch a kernel of one parameter, given that parameter's shape and layout on each side.
    fn agrees(host: (Shape, Layout), device: (Shape, Layout)) -> bool {
        let [host, device] = [host, device].map(|(shape, layout)| {
            let parameters = std::vec![Parameter { name: "x", shape, layout }].leak();
            Signature {
                name: "k",
                block: [1; 3],
                min_blocks: 0,
                stack: 0,
                uninit_shared: false,
                fma: false,
                parameters,
            }
        });
        let layouts = std::vec![device.layout(0).0, device.layout(1).0].leak();
        Verdict::of(&host, "k", Some(&[("k", "AMD", layouts)])).message().is_none()
    }

    #[track_caller]
    fn assert_each_agrees_only_with_itself(parameters: &[(Shape, Layout)]) {
        for (on_device, &device) in parameters.iter().enumerate() {
            for (on_host, &host) in parameters.iter().enumerate() {
                assert_eq!(agrees(host, device), on_host == on_device, "{on_host} and {on_device}");
            }
        }
    }

    fn view(address: Word) -> Shape {
        Shape::Words(std::vec![address, Word::Bits].leak())
    }

    #[test]
    fn a_parameter_of_another_kind_on_the_device_is_a_mismatch() {
        let shapes = [Shape::Bits(2), view(Word::Read { align: 8 }), view(Word::Racy { align: 8 })];
        assert_each_agrees_only_with_itself(&shapes.map(|shape| (shape, Layout::of::<u64>())));
    }

    #[test]
    fn a_type_with_other_invalid_values_on_the_device_is_a_mismatch() {
        let layouts = [u8::LAYOUT, bool::LAYOUT, NonZeroU8::LAYOUT, u32::LAYOUT, char::LAYOUT, NonZeroU32::LAYOUT];
        assert_each_agrees_only_with_itself(&layouts.map(|layout| (Shape::Bits(1), layout)));
    }

    #[test]
    fn a_device_may_expect_less_alignment_than_the_host_gives_and_never_more() {
        let [less, more] = [8, 16].map(|align| (view(Word::Read { align }), Layout::of::<u128>()));
        assert!(agrees(more, less) && !agrees(less, more));
    }
}
