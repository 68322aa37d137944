//! Compiles each piece of hipr code (a *form*) in the table of `docs/porting.md`.

use crate::project::{Project, Run};

const PAGE: &str = include_str!("../../docs/porting.md");

/// The variables that the page says its forms assume, as a function's parameter list.
const PARAMETERS: &str = "
    [x, y, z]: [f32; 3], d: f64, h: f16, pair: Vector2<f16>, i: i32, u: u32, long: u64, n: usize,
    bytes: Vector4<i8>, shorts: Vector2<i16>, nibbles: hipr::I4x8, vote: bool, mode: Rounding,
    cells: Cells<u32>, grid: Grid, group: impl Group, lanes: impl Lanes, surface: SurfaceMut2d<f32>,
    texture: Texture2d<f32>, mipmap: hipr::texture::Mipmap2d<f32>,
    halves: Slice2d<f16>, sheet: Cells2d<f32>, left: hipr::matrix::Left<f16>, mut sums: hipr::matrix::Accumulator<f32>,
    gpu: Device, stream: Stream, event: Event, mut graph: hipr::Graph,
    [mut buffer, other]: [Buffer<u32>; 2], mut array: Array2d<u32>, launch: hipr::Launch<'_>,
";

/// Returns the forms: the code spans in the table's second column.
fn forms() -> Vec<String> {
    let table = PAGE.split("## The table").nth(1).unwrap().split("\n## ").next().unwrap().replace("\\|", "¦");
    let cells = table.lines().filter_map(|row| row.split('|').nth(2));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(|form| form.replace('¦', "|")).collect()
}

/// Returns the source of a library that compiles only if every form does. A form is a type or an expression.
fn library(forms: &[String]) -> String {
    let arm = |(index, form): (usize, &String)| {
        let name = form.trim_start_matches("hipr::texture::");
        let is_named_type = !name.contains(['(', ':']) && name.starts_with(char::is_uppercase);
        let is_type = is_named_type || form.ends_with("f16") || form.starts_with(['&', '[']);
        if is_type { format!("{index} => _ = size_of::<{form}>(),\n") } else { format!("{index} => _ = {form},\n") }
    };
    let arms: String = forms.iter().enumerate().map(arm).collect();
    format!(
        "#![allow(warnings)] use hipr::prelude::*;
        pub fn forms({PARAMETERS}) -> hipr::Result<()> {{ match n {{ {arms} _ => {{}} }} Ok(()) }}"
    )
}

#[test]
fn every_name_in_the_porting_table_exists() {
    let project = Project::new("porting", "");
    let mut forms = forms();
    assert!(forms.len() > 200, "only {} forms were found", forms.len());
    project.write("src/lib.rs", &library(&forms)).cargo("build").succeeds();

    forms.push("fast::cbrt(x)".to_owned());
    assert!(project.write("src/lib.rs", &library(&forms)).cargo("build").fails().contains("cbrt"));
}
