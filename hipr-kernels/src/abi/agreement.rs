//! The compile-time check that the host and the device mean the same by a kernel's parameters.

use super::Signature;

/// What the device build found for one kernel instance and vendor.
#[derive(Clone, Copy, Debug)]
pub struct Built {
    /// The entry's symbol.
    pub symbol: &'static str,
    /// The vendor's name.
    pub vendor: &'static str,
    /// [`Descriptor::layouts`](super::Descriptor::layouts).
    pub layouts: &'static [u64],
}

/// The message of a compile error, or none. Constants cannot format, so it is pieced together by hand.
pub struct Verdict {
    text: [u8; 512],
    len: usize,
}

impl Verdict {
    const FINE: Self = Self { text: [0; 512], len: 0 };

    /// Checks the kernel by itself, and then against the device build if there was one.
    pub const fn of(signature: &Signature, symbol: &str, built: Option<&[Built]>) -> Self {
        if let Some(fault) = signature.fault() {
            return Self::saying(&[fault]);
        }
        let Some(mut built) = built else { return Self::FINE };
        let mut found = false;
        while let [entry, rest @ ..] = built {
            built = rest;
            if !equal(entry.symbol.as_bytes(), symbol.as_bytes()) {
                continue;
            }
            found = true;
            let mut index = 0;
            while index <= signature.parameters.len() {
                if index >= entry.layouts.len() || entry.layouts[index] != signature.layout(index).0 {
                    return Self::mismatch(signature, index, entry.vendor);
                }
                index += 1;
            }
        }
        if found {
            Self::FINE
        } else {
            Self::saying(&["kernel `", signature.name, "` is not part of its module's device build"])
        }
    }

    /// The error, if there is one.
    pub const fn message(&self) -> Option<&str> {
        match str::from_utf8(self.text.split_at(self.len).0) {
            Ok(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    const fn mismatch(signature: &Signature, index: usize, vendor: &str) -> Self {
        if index == signature.parameters.len() {
            return Self::saying(&["the block of kernel `", signature.name, "` is another shape on ", vendor, " GPUs"]);
        }
        Self::saying(&[
            "the type in parameter `",
            signature.parameters[index].name,
            "` of kernel `",
            signature.name,
            "` is laid out differently on ",
            vendor,
            " GPUs; the usual cause is a 128-bit integer, which AMD aligns to 8: wrap it in a \
             `#[repr(C, align(16))]` struct",
        ])
    }

    const fn saying(mut pieces: &[&str]) -> Self {
        let mut verdict = Self::FINE;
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
    use super::*;
    use crate::abi::{Layout, Parameter, Shape, Word};

    #[test]
    fn a_parameter_of_another_kind_on_the_device_is_a_mismatch() {
        let view = |address| Shape::Words(std::vec![address, Word::Bits].leak());
        let signatures = [Shape::Bits(2), view(Word::Read { align: 8 }), view(Word::Racy { align: 8 })].map(|shape| {
            let parameters = std::vec![Parameter { name: "x", shape, layout: Layout::of::<u64>() }].leak();
            Signature { name: "k", block: [1; 3], min_blocks: 0, stack: 0, uninit_shared: false, parameters }
        });
        for (on_device, device) in signatures.iter().enumerate() {
            let layouts = std::vec![device.layout(0).0, device.layout(1).0].leak();
            let built = [Built { symbol: "k", vendor: "AMD", layouts }];
            for (on_host, host) in signatures.iter().enumerate() {
                assert_eq!(Verdict::of(host, "k", Some(&built)).message().is_none(), on_host == on_device);
            }
        }
    }
}
