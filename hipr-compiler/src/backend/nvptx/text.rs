//! Edits PTX in the form that LLVM prints it, with one instruction on each line.

/// Returns `ptx` with each instruction replaced for which `replace` returns some text.
///
/// `replace` takes the mnemonic, the first operand and the other operands. It is not called for a predicated
/// instruction (one that starts with `@`), or for one with fewer than two operands.
pub fn replace_instructions(ptx: &str, replace: fn(&str, &str, &str) -> Option<String>) -> String {
    let replacement = |line: &str| {
        let (mnemonic, operands) = line.trim_ascii().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (first, others) = operands.trim_ascii().split_once(", ").filter(|_| !mnemonic.starts_with('@'))?;
        replace(mnemonic, first, others).map(|text| format!("\t{text}\n"))
    };
    ptx.split_inclusive('\n').map(|line| replacement(line).unwrap_or_else(|| line.to_owned())).collect()
}
