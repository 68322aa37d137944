//! Tests the errors of the CUDA back end when a GPU cannot load a module, on the mock driver.

use hipr::{Error, Result};
use hipr_suite::mock_cuda;

use super::{alone, increment};

#[test]
fn a_gpu_older_than_every_image_is_told_so() -> Result<()> {
    alone(|| {
        let gpu = mock_cuda::open("sm_61")?;
        let error = increment(&gpu, &mut gpu.zeros(1)?).unwrap_err();
        let Error::NoImage { built, .. } = &error else { panic!("{error}") };
        let expected = format!(
            "cuda:1 (Mock GPU) is a sm_61, and the kernels were built for {}: hipr cannot build for this GPU",
            built.join(", ")
        );
        assert_eq!(error.to_string(), expected);
        assert!(built.iter().any(|target| target == "sm_70") || option_env!("HIPR_TARGETS").is_some());
        Ok(())
    })
}

#[test]
fn a_failure_to_load_includes_the_compilers_log() -> Result<()> {
    alone(|| {
        let gpu = mock_cuda::open("sm_90")?;
        // SAFETY: the mock driver treats the code as text, and reads no further than the NUL that ends it.
        let error = unsafe { gpu.load(b"not PTX") }.unwrap_err();
        assert!(matches!(&error, Error::Driver { call: "cuModuleLoadDataEx", code: 218, .. }), "{error}");
        assert!(error.to_string().ends_with("ptxas fatal: missing .version directive"), "{error}");
        Ok(())
    })
}
