//! Reads Matrix Market files: `coordinate` or `array`, `real` or `integer`, `general` or `symmetric`.

use std::collections::BTreeMap;

use super::matrix::Matrix;

/// How far two mirrored values may differ, beside their diagonals: rounding in the last digits that were printed.
const ASYMMETRY: f64 = 1e-10;

/// A value by its row and column, and the last line that added to it.
type Entries = BTreeMap<(u32, u32), (f64, usize)>;

/// Reads a matrix that conjugate gradients may suit: square, symmetric and with a positive diagonal.
pub fn read(bytes: &[u8]) -> Result<Matrix, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let (banner, number) = lines.next().ok_or("the file is empty")?;
    let Banner { is_dense, is_symmetric } = Banner::parse(banner).map_err(at(number))?;
    let mut lines = lines.filter(|(line, _)| !line.starts_with('%'));
    let (sizes, size_line) = lines.next().ok_or_else(|| at(number)("no line of sizes follows".into()))?;
    let (side, stated) = parse_sizes(sizes, is_dense).map_err(at(size_line))?;

    let whole = u64::from(side);
    let count = stated.unwrap_or(if is_symmetric { whole * (whole + 1) / 2 } else { whole * whole });
    // An array runs down each column, from the diagonal if it is symmetric.
    let mut places =
        (0..side).flat_map(|column| (if is_symmetric { column } else { 0 }..side).map(move |row| (row, column)));
    let (mut entries, mut found) = (Entries::new(), 0);
    for (line, number) in lines {
        if found == count {
            return Err(at(number)(format!("line {size_line} promises {count} entries, and this is one more")));
        }
        let place = if is_dense { places.next() } else { None };
        let (place, value) = parse_entry(line, place, side).map_err(at(number))?;
        // By the custom of assembled matrices, entries at one place add up.
        let entry = entries.entry(place).or_default();
        (*entry, found) = ((entry.0 + value, number), found + 1);
    }
    if found < count {
        return Err(at(size_line)(format!("{count} entries are promised, and the file ends after {found}")));
    }
    complete(entries, side, is_symmetric)
}

fn at(line: usize) -> impl Fn(String) -> String {
    move |fault| format!("line {line}: {fault}")
}

struct Banner {
    is_dense: bool,
    is_symmetric: bool,
}

impl Banner {
    fn parse(line: &str) -> Result<Self, String> {
        let line = line.to_lowercase();
        let words: Vec<_> = line.trim_start_matches('%').split_whitespace().collect();
        let ["matrixmarket", "matrix", layout, field, symmetry] = words[..] else {
            return Err(
                "expected `%%MatrixMarket matrix coordinate real general` or the like (unpack an archive first)".into(),
            );
        };
        let choose = |word: &str, choices: &[&str]| {
            let fault = || format!("cannot solve a `{word}` matrix: it must be `{}`", choices.join("` or `"));
            choices.iter().position(|&choice| choice == word).ok_or_else(fault)
        };
        choose(field, &["real", "double", "integer"])?;
        let is_dense = choose(layout, &["coordinate", "array"])? == 1;
        Ok(Self { is_dense, is_symmetric: choose(symmetry, &["general", "symmetric"])? == 1 })
    }
}

/// The side of the matrix, and the number of entries if the layout states it.
fn parse_sizes(line: &str, is_dense: bool) -> Result<(u32, Option<u64>), String> {
    let numbers: Result<Vec<u32>, _> = line.split_whitespace().map(str::parse).collect();
    let (rows, columns, count) = match (numbers.as_deref(), is_dense) {
        (Ok(&[rows, columns]), true) => (rows, columns, None),
        (Ok(&[rows, columns, count]), false) => (rows, columns, Some(count.into())),
        (_, true) => return Err(format!("expected the numbers of rows and columns, found {}", quote(line))),
        (_, false) => return Err(format!("expected the numbers of rows, columns and entries, found {}", quote(line))),
    };
    if rows != columns || rows == 0 {
        return Err(format!("the matrix is {rows} by {columns}, and must be square and not empty"));
    }
    Ok((rows, count))
}

/// A place, from 0, and its value. The line holds the place, from 1, unless it is `known`.
fn parse_entry(line: &str, known: Option<(u32, u32)>, side: u32) -> Result<((u32, u32), f64), String> {
    let index = |word: &str| match word.parse::<u32>() {
        Ok(index) if (1..=side).contains(&index) => Ok(index - 1),
        _ => Err(format!("{} is no index: they run from 1 to {side}", quote(word))),
    };
    let (place, value) = match (known, &line.split_whitespace().collect::<Vec<_>>()[..]) {
        (Some(place), &[value]) => (place, value),
        (None, &[row, column, value]) => ((index(row)?, index(column)?), value),
        (Some(_), _) => return Err(format!("expected one value, found {}", quote(line))),
        (None, _) => return Err(format!("expected a row, a column and a value, found {}", quote(line))),
    };
    // Fortran writes the exponent of a double after a D.
    let number = value.replace(['d', 'D'], "e").parse::<f64>().ok().filter(|number| number.is_finite());
    Ok((place, number.ok_or_else(|| format!("{} is no finite number, such as -1.5e3", quote(value)))?))
}

/// Checks the diagonal, and adds or checks the mirror image of each other entry.
fn complete(mut entries: Entries, side: u32, is_symmetric: bool) -> Result<Matrix, String> {
    for row in 0..side {
        let fault = |value| format!("the diagonal must be positive, and row {} has {value} there", row + 1);
        match entries.get(&(row, row)) {
            Some(&(value, _)) if value > 0.0 => {}
            Some(&(value, line)) => return Err(at(line)(fault(value))),
            None => return Err(fault(0.0)),
        }
    }
    let mut mirrored = Entries::new();
    for (&(row, column), &(value, line)) in entries.iter().filter(|((row, column), _)| row != column) {
        let (i, j, mirror) = (row + 1, column + 1, entries.get(&(column, row)));
        let (other, scale) =
            (mirror.map_or(0.0, |entry| entry.0), entries[&(row, row)].0.max(entries[&(column, column)].0));
        match mirror {
            None if is_symmetric => _ = mirrored.insert((column, row), (value, line)),
            Some((_, twin)) if is_symmetric => {
                return Err(at(line)(format!(
                    "({i}, {j}) has its mirror image on line {twin}; a file with both triangles must say `general`"
                )));
            }
            _ if (value - other).abs() > ASYMMETRY * scale => {
                return Err(at(line)(format!(
                    "the matrix is not symmetric: ({i}, {j}) is {value}, and ({j}, {i}) is {other}"
                )));
            }
            _ => {}
        }
    }
    entries.append(&mut mirrored);
    entries.retain(|_, (value, _)| *value != 0.0);
    u32::try_from(entries.len()).map_err(|_| format!("{} entries are too many for 32-bit indices", entries.len()))?;
    Ok(Matrix::from_sorted(entries.into_iter().map(|((row, column), (value, _))| (row, column, value))))
}

/// The start of some text from the file, safe to print.
fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}
