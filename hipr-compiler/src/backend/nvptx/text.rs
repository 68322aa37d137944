//! Edits to PTX as LLVM prints it, with one instruction on each line.

/// Replaces each instruction for which `replace` gives some text.
///
/// `replace` is given the mnemonic, the first operand and the other operands. It is not shown an instruction that has a
/// guard or fewer than two operands.
pub fn replace_instructions(ptx: &str, replace: fn(&str, &str, &str) -> Option<String>) -> String {
    let replacement = |line: &str| {
        let (mnemonic, operands) = line.trim_ascii().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (first, others) = operands.trim_ascii().split_once(", ").filter(|_| !mnemonic.starts_with('@'))?;
        replace(mnemonic, first, others).map(|text| format!("\t{text}\n"))
    };
    ptx.split_inclusive('\n').map(|line| replacement(line).unwrap_or_else(|| line.to_owned())).collect()
}
