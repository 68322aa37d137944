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
    print: |mesh: &Mesh| { println!("{mesh:?}"); 0 };
}
