//! Formats the values that a kernel sent, as `println!` would have.

use std::cell::RefCell;
use std::fmt::{self, Binary, Debug, Display, Formatter, LowerExp, LowerHex, Octal, UpperExp, UpperHex, Write};
use std::{ptr, slice};

use hipr_kernels::abi::{Format, Tag};
use hipr_kernels::{bf16, f16};

/// How deeply values can nest, which is rustc's own limit for types. It bounds the host's stack.
const MAX_DEPTH: u32 = 128;

/// Formats one line and appends it to `out`. `words` are those after the line's header. Fails only if a kernel has
/// overwritten them.
pub fn render(words: &[u64], out: &mut String) -> fmt::Result {
    let items = Items(RefCell::new(words.iter()));
    while items.0.borrow().len() > 0 {
        match items.next()? {
            (Tag::Field, format) => items.field(Format::from_bits(format).ok_or(fmt::Error)?, out)?,
            (Tag::Text, bytes) => out.push_str(&items.text(bytes)?),
            _ => return Err(fmt::Error),
        }
    }
    out.write_char('\n')
}

/// Writes a value with flags that are known only at run time. A format string must be a literal, so this branches on
/// each flag, and ends in one `write!` for each combination.
macro_rules! write_with {
    ($out:ident, $arguments:tt, [$($spec:expr),*], $flag:expr => $on:literal, $($rest:tt)*) => {
        if $flag {
            write_with!($out, $arguments, [$($spec,)* $on], $($rest)*)
        } else {
            write_with!($out, $arguments, [$($spec),*], $($rest)*)
        }
    };
    ($out:ident, ($value:ident, $width:ident, $precision:ident), [$($spec:expr),*],) => {
        match $precision {
            Some(digits) => write!($out, concat!("{0:", $($spec,)* "1$.2$}"), $value, $width, digits),
            None => write!($out, concat!("{0:", $($spec,)* "1$}"), $value, $width),
        }
    };
}

/// A cursor over the words of one line. It is in a `RefCell` because formatting closures advance it through `&self`.
struct Items<'a>(RefCell<slice::Iter<'a, u64>>);

impl Items<'_> {
    fn word(&self) -> Result<u64, fmt::Error> {
        self.0.borrow_mut().next().copied().ok_or(fmt::Error)
    }

    /// Reads an item's first word, as its tag and its 56 bits of payload.
    fn next(&self) -> Result<(Tag, u64), fmt::Error> {
        let word = self.word()?;
        Ok((*Tag::ALL.get(usize::from(word as u8)).ok_or(fmt::Error)?, word >> 8))
    }

    /// Reads `len` bytes of UTF-8, which are packed eight to a word.
    fn text(&self, len: u64) -> Result<String, fmt::Error> {
        let words: Vec<_> = (0..len.div_ceil(8)).map(|_| self.word()).collect::<Result<_, _>>()?;
        let bytes = words.into_iter().flat_map(u64::to_le_bytes).take(len as usize);
        String::from_utf8(bytes.collect()).map_err(|_| fmt::Error)
    }

    /// Reads the width, precision and value of one `{}` placeholder, and appends the formatted value to `out`.
    fn field(&self, format: Format, out: &mut String) -> fmt::Result {
        // `format_args!` panics if the width or precision is beyond these limits, and a kernel must not be able to make
        // the host panic.
        let width = self.word()?.min(u16::MAX.into()) as usize;
        let most_digits = u64::from(u16::MAX) - u64::from(b"eE".contains(&format.style));
        let precision = Some(self.word()?).filter(|&digits| digits != u64::MAX).map(|it| it.min(most_digits) as usize);
        let value: &dyn Display = &fmt::from_fn(|f| self.value(format.style, MAX_DEPTH, f));
        let start = self.0.borrow().clone();
        macro_rules! aligned {
            ($align:expr) => {{
                *self.0.borrow_mut() = start.clone();
                let mut text = String::new();
                write_with!(text, (value, width, precision), [$align], format.sign => "+", format.alternate => "#", format.zeros => "0",)?;
                text
            }};
        }
        // `format_args!` takes a fill character only as a literal. So the value is formatted twice, with the fills `a`
        // and `b`, and the real fill goes wherever the two results differ.
        let (first, second) = match format.align {
            b'<' => (aligned!("a<"), aligned!("b<")),
            b'^' => (aligned!("a^"), aligned!("b^")),
            b'>' => (aligned!("a>"), aligned!("b>")),
            _ => return out.write_str(&aligned!("")),
        };
        out.extend(first.chars().zip(second.chars()).map(|(a, b)| if a == b { a } else { format.fill }));
        Ok(())
    }

    /// Reads one value, which may nest `depth` deep, and formats it with the trait that the letter `style` chooses.
    fn value(&self, style: u8, depth: u32, f: &mut Formatter<'_>) -> fmt::Result {
        let (tag, payload) = self.next()?;
        let depth = depth.checked_sub(1).ok_or(fmt::Error)?;
        let elements = (0..payload).take(self.0.borrow().len()).map(|_| fmt::from_fn(|f| self.value(style, depth, f)));
        let number = || Ok(u128::from(self.word()?) | if payload > 8 { u128::from(self.word()?) << 64 } else { 0 });
        match (tag, payload) {
            (Tag::Text, _) => plain(self.text(payload)?, style, f),
            (Tag::Bool, _) => plain(payload != 0, style, f),
            (Tag::Char, _) => plain(char::from_u32(payload as u32).ok_or(fmt::Error)?, style, f),
            (Tag::Pointer, _) => fmt::Pointer::fmt(&ptr::without_provenance::<u8>(self.word()? as usize), f),
            (Tag::Float, 4) => float(f32::from_bits(number()? as u32), style, f),
            (Tag::Float, _) => float(f64::from_bits(number()? as u64), style, f),
            (Tag::Half, _) => half(f16::from_bits(payload as u16), style, f),
            (Tag::BrainHalf, _) => half(bf16::from_bits(payload as u16), style, f),
            (Tag::Unsigned, _) => integer(number()?, style, f),
            // In these bases a negative number shows the bits of its own type.
            (Tag::Signed, 1..=16) if b"xXhHob".contains(&style) => {
                integer(number()? & u128::MAX >> (128 - 8 * payload), style, f)
            }
            (Tag::Signed, ..=8) => integer(i128::from(number()? as i64), style, f),
            (Tag::Signed, _) => integer(number()? as i128, style, f),
            (Tag::List, _) => f.debug_list().entries(elements).finish(),
            (Tag::Tuple | Tag::Option, _) => {
                let name = if tag == Tag::Tuple {
                    ""
                } else if payload == 0 {
                    "None"
                } else {
                    "Some"
                };
                elements.fold(&mut f.debug_tuple(name), |tuple, element| tuple.field(&element)).finish()
            }
            (Tag::Field, _) => Err(fmt::Error),
        }
    }
}

fn plain(value: impl Display + Debug, style: u8, f: &mut Formatter<'_>) -> fmt::Result {
    if style == b' ' { Display::fmt(&value, f) } else { Debug::fmt(&value, f) }
}

fn float(value: impl Display + Debug + LowerExp + UpperExp, style: u8, f: &mut Formatter<'_>) -> fmt::Result {
    match style {
        b'e' => LowerExp::fmt(&value, f),
        b'E' => UpperExp::fmt(&value, f),
        _ => plain(value, style, f),
    }
}

/// Formats an `f16` or a `bf16`. `{:x}`, `{:o}` and `{:b}` show its bits, but `{:x?}` (the styles `h` and `H`) shows
/// its value.
fn half<T>(value: T, style: u8, f: &mut Formatter<'_>) -> fmt::Result
where
    T: Display + Debug + LowerExp + UpperExp + LowerHex + UpperHex + Octal + Binary,
{
    if b"hH".contains(&style) { Debug::fmt(&value, f) } else { integer(value, style, f) }
}

fn integer<T>(value: T, style: u8, f: &mut Formatter<'_>) -> fmt::Result
where
    T: Display + Debug + LowerExp + UpperExp + LowerHex + UpperHex + Octal + Binary,
{
    match style {
        b'x' | b'h' => LowerHex::fmt(&value, f),
        b'X' | b'H' => UpperHex::fmt(&value, f),
        b'o' => Octal::fmt(&value, f),
        b'b' => Binary::fmt(&value, f),
        _ => float(value, style, f),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_no_line_has_are_refused() {
        let format = Format { fill: ' ', align: b' ', sign: false, alternate: false, zeros: false, style: b'?' };
        let nested = |depth: usize| {
            let field = [format.to_bits() << 8 | Tag::Field as u64, 0, u64::MAX];
            [&field[..], &vec![1 << 8 | Tag::List as u64; depth], &[Tag::Bool as u64]].concat()
        };
        let mut line = String::new();
        assert_eq!((render(&nested(2), &mut line), &*line), (Ok(()), "[[false]]\n"));
        assert!(render(&nested(100_000), &mut line).is_err());
        assert!(render(&[Tag::Bool as u64], &mut line).is_err());
    }
}
