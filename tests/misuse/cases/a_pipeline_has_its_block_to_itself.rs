use hipr::matrix::Pipeline;
use hipr::prelude::*;

#[kernel]
fn two_pipelines(_first: Pipeline, _second: Pipeline) {}

#[kernel(block = 128)]
fn too_few_threads(_pipeline: Pipeline) {}

#[hipr::module]
mod nested {
    use hipr::matrix::Pipeline;
    use hipr::prelude::*;

    #[derive(KernelArgs)]
    pub struct Holder<'a> {
        pub pipeline: Pipeline<'a>,
    }

    #[kernel]
    pub fn one_in_a_struct(_first: Holder, _second: Pipeline) {}
}

fn main() {}
