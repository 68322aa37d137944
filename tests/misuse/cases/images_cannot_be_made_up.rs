use hipr::__abi::Built;
use hipr::__private::Module;

static __HIPR_MODULE: Built<Module> = Built::new(Module::new(&[b"hiprimg1"]), None);

#[hipr::kernel(__in_module = "")]
fn forged() {}

fn main() {}
