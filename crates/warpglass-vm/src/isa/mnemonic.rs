//! An opcode and the modifiers that have not been understood yet.

use warpglass_ptx::Type;

/// Every opcode of PTX 9.0. Anything else is a mistake, and not a gap in the virtual GPU.
const OPCODES: &str = "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 \
    exit fence fma fns getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max \
    mbarrier membar min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp \
    red redux rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix \
    sub subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd \
    vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 \
    wgmma wmma xor";

pub(crate) fn is_opcode(name: &str) -> bool {
    OPCODES.split(' ').any(|opcode| opcode == name)
}

/// Decoding takes modifiers away as it understands them. An instruction with any left is refused,
/// so none is ever ignored by accident.
pub(crate) struct Mnemonic<'a> {
    pub opcode: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Mnemonic<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self { opcode: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    /// Takes the first modifier to which `meaning` gives one.
    pub fn find<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.pick(&[name]).is_some()
    }

    /// Takes `name` only where the instruction can have it.
    pub fn take_if(&mut self, allowed: bool, name: &str) -> bool {
        allowed && self.take(name)
    }

    pub fn pick(&mut self, names: &[&str]) -> Option<&'a str> {
        self.find(|name| names.contains(&name).then_some(name))
    }

    /// Takes every type, in order.
    pub fn types(&mut self) -> Vec<Type> {
        std::iter::from_fn(|| self.find(Type::from_name)).take(8).collect()
    }

    /// Takes the one type that the instruction has.
    pub fn ty(&mut self) -> Option<Type> {
        self.find(Type::from_name)
    }

    /// Takes `.v2`, `.v4` or `.v8`; without one the length is 1.
    pub fn vector(&mut self) -> usize {
        self.find(|name| ["v2", "v4", "v8"].iter().position(|&known| known == name))
            .map_or(1, |index| 2 << index)
    }

    pub fn is_finished(&self) -> bool {
        self.modifiers.is_empty()
    }
}
