//! One step of finding the lanes that hold the same value.

llvm! {
    // This is inline PTX because LLVM turns the choice between the votes and their complement into arithmetic that
    // takes twice as long.
    safe fn agreeing_votes(lanes: u32, value: u32, low: u32, high: u32) -> u32 =
        r#"i32 (i32 %lanes, i32 %value, i32 %low, i32 %high) {
            %left = call i32 asm sideeffect "{ .reg .pred set; .reg .b32 low, high;
                and.b32 low, $2, $3; setp.ne.u32 set, low, 0;
                vote.sync.ballot.b32 low, set, -1; @!set not.b32 low, low;
                and.b32 high, $2, $4; setp.ne.u32 set, high, 0;
                vote.sync.ballot.b32 high, set, -1; @!set not.b32 high, high;
                lop3.b32 $0, $1, low, high, 0x80;
            }", "=r,r,r,r,r"(i32 %lanes, i32 %value, i32 %low, i32 %high) convergent
            ret i32 %left
        }"#;
}

/// Returns those of `lanes` whose `value` agrees with this lane's in the two bits `low` and `high`, each given as a
/// mask. Every lane of the wave must call this.
#[inline(always)]
pub fn agreeing(lanes: u64, value: u32, [low, high]: [u32; 2]) -> u64 {
    agreeing_votes(lanes as u32, value, low, high).into()
}
