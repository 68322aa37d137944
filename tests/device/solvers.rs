//! Tests of the examples that run as one cooperative launch, `conjugate_gradient` and `bfs`, and of the former's Matrix
//! Market reader.

#[path = "../../examples/conjugate_gradient/kernel.rs"]
mod kernel;
#[path = "../../examples/conjugate_gradient/market.rs"]
mod market;
#[path = "../../examples/conjugate_gradient/matrix.rs"]
mod matrix;
#[path = "../../examples/bfs/search.rs"]
mod search;

use hipr::prelude::*;
use hipr_suite::Random;

use kernel::Outcome;
use matrix::Matrix;
use search::{Graph, UNREACHED};

const SYMMETRIC: &str = "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 1 -1.5\n2 2 2\n3 3 8\n";

fn read(text: &str) -> Result<Matrix, String> {
    market::read(text.as_bytes())
}

#[test]
fn conjugate_gradients_find_a_known_solution() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for a in [Matrix::poisson(17), market::read(include_bytes!("../../examples/data/rod.mtx")).unwrap()] {
        let wanted: Vec<_> = Random::new(3).floats(a.rows()).into_iter().map(f64::from).collect();
        let (outcome, x) = a.solve(&gpu, &a.times(&wanted), 1e-11, 200)?;
        assert!(matches!(outcome, Outcome::Converged { steps } if steps as usize <= a.rows() + 2), "{outcome:?}");
        assert!(x.iter().zip(&wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-7), "{x:?}");
    }
    Ok(())
}

#[test]
fn conjugate_gradients_say_why_they_stopped() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let saddle = Matrix::from_sorted([(0, 0, 1.0), (0, 1, 3.0), (1, 0, 3.0), (1, 1, 1.0)]);
    assert_eq!(saddle.solve(&gpu, &[1.0, -1.0], 1e-9, 9)?.0, Outcome::NotPositiveDefinite);
    assert_eq!(saddle.solve(&gpu, &[0.0; 2], 1e-9, 9)?, (Outcome::Converged { steps: 0 }, vec![0.0; 2]));
    assert_eq!(Matrix::poisson(9).solve(&gpu, &[1.0; 81], 1e-9, 2)?.0, Outcome::OutOfSteps);
    Ok(())
}

#[test]
fn every_way_to_save_a_matrix_gives_the_same_one() {
    let expected = Matrix {
        starts: vec![0, 2, 4, 5],
        columns: vec![0, 1, 0, 1, 2],
        values: vec![4.0, -1.5, -1.5, 2.0, 8.0],
        inverse_diagonal: vec![0.25, 0.5, 0.125],
    };
    let texts = [
        SYMMETRIC.to_owned(),
        SYMMETRIC.replace('\n', "\r\n"),
        SYMMETRIC.replace('\n', "\r"),
        SYMMETRIC.replace('\n', " \n\n% note\n\t").replace("2 2 2", "2\t2   +.2D+01"),
        SYMMETRIC.to_uppercase().replace("2 1", "1 2"),
        format!("\u{feff}{}", SYMMETRIC.trim_end()),
        SYMMETRIC.replace("3 3 4", "3 3 5").replace("3 3 8", "3 3 5\n3 3 3"),
        SYMMETRIC.replace("symmetric", "general").replace("3 3 4", "3 3 5\n1 2 -1.5"),
        "%%MatrixMarket matrix array real symmetric\n3 3\n4\n-1.5\n0\n2\n0\n8\n".to_owned(),
        "%%MatrixMarket matrix array real general\n3 3\n4\n-1.5\n0\n-1.5\n2\n0\n0\n0\n8\n".to_owned(),
    ];
    texts.iter().for_each(|text| assert_eq!(read(text).as_ref(), Ok(&expected), "{text}"));
    let utf_16: Vec<_> = format!("\u{feff}{SYMMETRIC}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = [SYMMETRIC.as_bytes(), b"% B\xe9zier\n"].concat();
    [utf_16, latin_1].iter().for_each(|bytes| assert_eq!(market::read(bytes).as_ref(), Ok(&expected)));
}

#[test]
fn a_malformed_matrix_gets_an_error_with_its_line() {
    for (from, to, expected) in [
        (SYMMETRIC, " \n", "the file is empty"),
        ("%%MatrixMarket", "", "line 1: expected `%%MatrixMarket"),
        ("real", "complex", "line 1: cannot solve a `complex` matrix"),
        ("real", "pattern", "line 1: cannot solve a `pattern` matrix"),
        ("symmetric", "skew-symmetric", "line 1: cannot solve a `skew-symmetric` matrix"),
        ("3 3 4", "3 3", "line 2: expected the numbers of rows, columns and entries, found \"3 3\""),
        ("3 3 4", "3 4 4", "line 2: the matrix is 3 by 4"),
        ("3 3 4", "3 3 4000000000", "line 2: 4000000000 entries are promised, and the file ends after 4"),
        ("3 3 4", "3 3 3", "line 6: line 2 promises 3 entries"),
        ("3 3 4", "4000000000 4000000000 4", "the diagonal must be positive, and row 4 has 0 there"),
        ("2 1 -1.5", "2 0 -1.5", "line 4: \"0\" is no index: they run from 1 to 3"),
        ("2 1 -1.5", "4 1 -1.5", "line 4: \"4\" is no index"),
        ("2 1 -1.5", "2 1", "line 4: expected a row, a column and a value"),
        ("-1.5", "-1,5", "line 4: \"-1,5\" is no finite number"),
        ("-1.5", "NaN", "line 4: \"NaN\" is no finite number"),
        ("2 2 2", "2 2 -2", "line 5: the diagonal must be positive, and row 2 has -2 there"),
        ("symmetric", "general", "line 4: the matrix is not symmetric: (2, 1) is -1.5, and (1, 2) is 0"),
        ("3 3 4", "3 3 5\n1 2 -1.5", "line 3: (1, 2) has its mirror image on line 5"),
    ] {
        let error = read(&SYMMETRIC.replace(from, to)).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn the_search_agrees_with_the_hosts() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut random = Random::new(4);
    let graph = Graph::new((0..3000).map(|vertex| Vec::from_iter((0..vertex % 7).map(|_| random.below(3000) as u32))));
    assert_eq!(graph.levels(&gpu, 6)?, graph.levels_on_host(6));
    assert_eq!(graph.levels(&gpu, 7)?.iter().filter(|&&level| level != UNREACHED).count(), 1);
    let ring = Graph::new((0..30).map(|vertex| [vertex, (vertex + 1) % 30]));
    assert!(ring.levels(&gpu, 10)?.into_iter().eq((20..30).chain(0..20)));
    Ok(())
}
