//! Reads Matrix Market files: `coordinate` or `array`, `real` or `integer`, `general` or `symmetric`.

use std::collections::BTreeMap;

use super::matrix::Matrix;

/// How much the entries at `(i, j)` and `(j, i)` may differ, relative to the larger of their two diagonal entries. It
/// allows for rounding in the last digits that the file holds.
const ASYMMETRY: f64 = 1e-10;

/// Maps a row and a column to the value there, and to the number of the last line that added to it.
type Entries = BTreeMap<(u32, u32), (f64, usize)>;

/// Reads a matrix, and checks that it is square and symmetric and has a positive diagonal, as the conjugate gradient
/// method needs.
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
    // The `array` layout lists its values column by column. If the matrix is symmetric, each column starts at the
    // diagonal.
    let mut places =
        (0..side).flat_map(|column| (if is_symmetric { column } else { 0 }..side).map(move |row| (row, column)));
    let mut entries = Entries::new();
    let mut found = 0;
    for (line, number) in lines {
        if found == count {
            return Err(at(number)(format!("line {size_line} promises {count} entries, and this is one more")));
        }
        let place = if is_dense { places.next() } else { None };
        let (place, value) = parse_entry(line, place, side).map_err(at(number))?;
        // Entries at the same position are added together, as is usual for assembled matrices.
        let entry = entries.entry(place).or_default();
        *entry = (entry.0 + value, number);
        found += 1;
    }
    if found < count {
        return Err(at(size_line)(format!("{count} entries are promised, and the file ends after {found}")));
    }
    complete(entries, side, is_symmetric)
}

/// Returns a function that puts a line number in front of an error message.
fn at(line: usize) -> impl Fn(String) -> String {
    move |fault| format!("line {line}: {fault}")
}

/// What the first line of the file says about the matrix.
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

/// Parses the line of sizes. Returns the number of rows, and the number of entries if the layout states it.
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

/// Parses one entry, and returns its row and column, counted from 0, and its value.
///
/// In the `array` layout the position is already `known`. Otherwise the line holds it, counted from 1.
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

/// Checks that the diagonal is positive, and builds the matrix. A `symmetric` file holds one triangle, so each entry
/// off the diagonal is mirrored. A `general` file is checked for symmetry.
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
        let i = row + 1;
        let j = column + 1;
        let mirror = entries.get(&(column, row));
        let other = mirror.map_or(0.0, |entry| entry.0);
        let scale = entries[&(row, row)].0.max(entries[&(column, column)].0);
        match mirror {
            None if is_symmetric => _ = mirrored.insert((column, row), (value, line)),
            Some((_, other_line)) if is_symmetric => {
                return Err(at(line)(format!(
                    "({i}, {j}) has its mirror image on line {other_line}; a file with both triangles must say `general`"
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

/// Returns the start of some text from the file, quoted and escaped so that it is safe to print.
fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}
