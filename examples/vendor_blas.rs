//! Multiplies two matrices with cuBLAS or hipBLAS, between hipr's own kernels, on hipr's stream and memory.
//!
//! `cargo run --release --example vendor_blas`. It needs a GPU, and that library on the loader's path.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use hipr::prelude::*;
use libloading::Library;

const N: usize = 128;

/// An opaque pointer of the vendor's: a BLAS handle, or a stream.
type Handle = *mut c_void;
/// The signature of `cublasSgemm` and `hipblasSgemm`.
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, &f32, *const f32, c_int, *const f32, c_int, &f32, *mut f32, c_int,
) -> c_int;

/// Fills `out` with small integers, so that every product and sum of them is exact.
#[kernel]
fn pattern(out: Disjoint<f32>, period: usize) {
    for (i, out) in out {
        *out = (i % period) as f32;
    }
}

#[kernel]
fn negate(values: Disjoint<f32>) {
    for (_, value) in values {
        *value = -*value;
    }
}

/// What differs between cuBLAS and hipBLAS: the names of their files and functions, and one constant.
struct Vendor {
    files: &'static [&'static str],
    prefix: &'static str,
    suffix: &'static str,
    no_transpose: c_int,
}

const NVIDIA: Vendor =
    Vendor { files: &["libcublas.so.13", "libcublas.so.12"], prefix: "cublas", suffix: "_v2", no_transpose: 0 };
const AMD: Vendor =
    Vendor { files: &["libhipblas.so.3", "libhipblas.so.2"], prefix: "hipblas", suffix: "", no_transpose: 111 };

/// Turns a BLAS status code into a `Result`.
fn check(status: c_int) -> Result<(), Box<dyn Error>> {
    if status == 0 { Ok(()) } else { Err(format!("the BLAS library failed with status {status}").into()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Device::best()?;
    let vendor = match gpu.properties().id.split(':').next() {
        Some("cuda") => NVIDIA,
        Some("hip") => AMD,
        _ => {
            hipr_suite::skip(format!("{gpu} has no vendor's BLAS"));
            return Ok(());
        }
    };
    // SAFETY: loading a library runs its initialisers. A library with one of these names is the vendor's BLAS, whose
    // initialisers are safe to run.
    let library = vendor.files.iter().find_map(|file| unsafe { Library::new(file) }.ok());
    let library = library.ok_or_else(|| format!("cannot open {}", vendor.files.join(" or ")))?;
    let name = |function: &str| format!("{}{function}{}", vendor.prefix, vendor.suffix).into_bytes();

    let mut a = gpu.zeros(N * N)?;
    let mut b = gpu.zeros(N * N)?;
    let mut c = gpu.zeros::<f32>(N * N)?;
    pattern(&mut a, 7).launch(&gpu)?;
    pattern(&mut b, 5).launch(&gpu)?;
    // SAFETY: each function is called with its signature from the vendors' headers. Each pointer is to a whole N by N
    // matrix, and only `c`, which is borrowed mutably, is written.
    gpu.with_raw((&a, &b, &mut c), |stream, (a, b, c)| unsafe {
        let mut handle = null_mut();
        let n = N as c_int;
        let no_transpose = vendor.no_transpose;
        check(library.get::<unsafe extern "C" fn(&mut Handle) -> c_int>(&name("Create"))?(&mut handle))?;
        check(library.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>(&name("SetStream"))?(
            handle,
            stream.as_ptr(),
        ))?;
        // BLAS is column-major and these matrices are row-major, so asking it for B times A gives A times B.
        check(library.get::<Sgemm>(&name("Sgemm"))?(
            handle,
            no_transpose,
            no_transpose,
            n,
            n,
            n,
            &1.0,
            b,
            n,
            a,
            n,
            &0.0,
            c,
            n,
        ))?;
        check(library.get::<unsafe extern "C" fn(Handle) -> c_int>(&name("Destroy"))?(handle))
    })??;
    negate(&mut c).launch(&gpu)?;

    // Element `i` of the product, computed on the host from the two patterns.
    let product = |i: usize| (0..N).map(|k| (i / N * N + k) % 7 * ((k * N + i % N) % 5)).sum::<usize>();
    let expected: Vec<f32> = (0..N * N).map(|i| -(product(i) as f32)).collect();
    assert!(c.to_vec()? == expected);
    println!("{} multiplied two {N} by {N} matrices on {gpu}, and the result is exact", vendor.prefix);
    // Never unload the library: its threads and exit handlers outlive `main`.
    std::mem::forget(library);
    Ok(())
}
