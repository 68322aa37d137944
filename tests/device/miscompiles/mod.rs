//! Tests of ordinary Rust that LLVM or NVIDIA's assembler miscompiles without one of hipr's workarounds.
//!
//! Each test names its workaround, whose file is in one of the `workarounds` folders under `hipr-compiler/src/backend`.
//! Built with that name in `HIPR_WORKAROUNDS_OFF`, the test fails on some devices, under a version of LLVM that the
//! workaround's file lists.

/// Defines a module of functions, with a kernel and a test for each.
///
/// Each function takes a [`Row`] and returns a `u64`. After `for` come its witnesses: rows that are known to show the
/// fault.
macro_rules! cases {
    (
        mod $module:ident { $($helper:item)* }
        $($(#[$doc:meta])* fn $name:ident($($row:tt)*) for $witnesses:expr => $body:block)*
    ) => {
        #[hipr::module]
        mod $module {
            use hipr::prelude::*;

            $($helper)*

            #[allow(clippy::manual_clamp, reason = "`clamp` treats a NaN differently")]
            pub mod plain {
                #[allow(unused_imports, reason = "not every module has helpers")]
                use super::*;

                $(pub fn $name($($row)*: [u64; 3]) -> u64 $body)*
            }

            $(
                /// The second result is uniform within a block, so AMD's scalar unit computes it.
                #[kernel(block = 3)]
                pub fn $name(rows: &[[u64; 3]], results: Disjoint<[u64; 2]>) {
                    for (i, result) in results {
                        *result = [plain::$name(rows[i]), plain::$name(rows[this_block().index()[0]])];
                    }
                }
            )*
        }

        $(
            $(#[$doc])*
            #[test]
            fn $name() -> hipr::Result<()> {
                super::compare(&$witnesses, $module::plain::$name, |gpu, rows, results| {
                    $module::$name(rows, results).launch(gpu).map(drop)
                })
            }
        )*
    };
}

mod addresses;
mod control;
mod floats;
mod integers;
mod matrices;

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::Random;

/// The operands of one thread.
type Row = [u64; 3];

/// Compares a kernel that [`cases`] defined with its function on the host, for the witnesses and 100 random rows.
fn compare(
    witnesses: &[Row],
    function: fn(Row) -> u64,
    launch: impl FnOnce(&Device, &Buffer<Row>, &mut Buffer<[u64; 2]>) -> Result<()>,
) -> Result<()> {
    let gpu = Device::best()?;
    let rows = [witnesses, &Random::new(1).values(100)].concat();
    let mut results = gpu.zeros(rows.len())?;
    launch(&gpu, &gpu.upload(&rows)?, &mut results)?;
    for (i, got) in results.to_vec()?.into_iter().enumerate() {
        let rows = [rows[i], rows[i / 3]];
        let expected = rows.map(function);
        assert!(got == expected, "{rows:x?} give {got:x?} on {gpu}, not {expected:x?}");
    }
    Ok(())
}
