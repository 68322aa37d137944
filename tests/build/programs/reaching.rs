//! Kernels that each reach something that needs a heap or an operating system.

macro_rules! reaching {
    ($($name:ident: $value:expr;)*) => {$(
        #[hipr::module]
        pub mod $name {
            use hipr::prelude::*;

            #[derive(Debug)]
            pub struct Mesh(pub usize);

            impl Mesh {
                fn inner(&self) -> usize {
                    $value(self)
                }

                fn outer(&self) -> usize {
                    self.inner() + 1
                }
            }

            #[kernel]
            pub fn $name(out: Cells<usize>) {
                out.set(0, Mesh(out.get(1)).outer());
            }
        }
    )*};
}

reaching! {
    heap: |mesh: &Mesh| vec![7; mesh.0][1];
    file: |_| usize::from(std::path::Path::new("mesh.obj").exists());
    clock: |_| std::time::Instant::now().elapsed().as_secs() as usize;
    system: |_| std::env::consts::OS.len();
    cores: |_| std::thread::available_parallelism().map_or(1, usize::from);
    variable: |_| usize::from(std::env::var_os("MESH").is_some());
    local: |_| { thread_local!(static SIDES: usize = const { 3 }); SIDES.with(|sides| *sides) };
    complaint: |_| { eprintln!("no mesh"); 0 };
    print: |mesh: &Mesh| { println!("{mesh:?}"); 0 };
}

#[hipr::module]
pub mod table {
    pub static NAMES: [(usize, fn() -> String); 2] = [(3, || "triangle".to_owned()), (4, || "square".to_owned())];

    fn sides(shape: usize) -> usize {
        NAMES[shape].0
    }

    #[hipr::kernel]
    pub fn table(out: hipr::Cells<usize>) {
        out.set(0, sides(out.get(0)));
    }
}
