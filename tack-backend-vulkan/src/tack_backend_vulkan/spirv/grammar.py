"""The numbers behind the words of SPIR-V assembly, for those that the generator writes."""


def _numbered(text: str) -> dict[str, int]:
    return {word: int(number) for word, _, number in (pair.partition("=") for pair in text.split())}


OPCODES = _numbered("""
    OpString=7 OpExtension=10 OpExtInstImport=11 OpExtInst=12 OpMemoryModel=14 OpEntryPoint=15 OpExecutionMode=16
    OpCapability=17 OpTypeVoid=19 OpTypeBool=20 OpTypeInt=21 OpTypeFloat=22 OpTypeVector=23 OpTypeImage=25
    OpTypeSampledImage=27 OpTypeArray=28 OpTypeStruct=30 OpTypePointer=32 OpTypeFunction=33 OpConstantTrue=41
    OpConstantFalse=42 OpConstant=43 OpConstantComposite=44 OpFunction=54 OpFunctionEnd=56 OpVariable=59 OpLoad=61
    OpStore=62 OpAccessChain=65 OpDecorate=71 OpMemberDecorate=72 OpCompositeConstruct=80 OpCompositeExtract=81
    OpImageSampleExplicitLod=88 OpImage=100 OpImageQuerySizeLod=103 OpConvertFToU=109 OpConvertFToS=110
    OpConvertSToF=111 OpConvertUToF=112 OpUConvert=113 OpSConvert=114 OpFConvert=115 OpConvertUToPtr=120
    OpBitcast=124 OpSNegate=126 OpFNegate=127 OpIAdd=128 OpFAdd=129 OpISub=130 OpFSub=131 OpIMul=132 OpFMul=133
    OpUDiv=134 OpSDiv=135 OpFDiv=136 OpUMod=137 OpSRem=138 OpIAddCarry=149 OpUMulExtended=151 OpSMulExtended=152
    OpIsNan=156 OpIsInf=157 OpLogicalEqual=164 OpLogicalNotEqual=165 OpLogicalOr=166 OpLogicalAnd=167
    OpLogicalNot=168 OpSelect=169 OpIEqual=170 OpINotEqual=171 OpULessThan=176 OpSLessThan=177 OpULessThanEqual=178
    OpSLessThanEqual=179 OpFOrdEqual=180 OpFUnordNotEqual=183 OpFOrdLessThan=184 OpFOrdLessThanEqual=188
    OpShiftRightLogical=194 OpShiftRightArithmetic=195 OpShiftLeftLogical=196 OpBitwiseOr=197 OpBitwiseXor=198
    OpBitwiseAnd=199 OpNot=200 OpBitCount=205 OpControlBarrier=224 OpAtomicExchange=229 OpAtomicCompareExchange=230
    OpAtomicIAdd=234 OpAtomicSMin=236 OpAtomicUMin=237 OpAtomicSMax=238 OpAtomicUMax=239 OpAtomicAnd=240
    OpAtomicOr=241 OpAtomicXor=242 OpLoopMerge=246 OpSelectionMerge=247 OpLabel=248 OpBranch=249
    OpBranchConditional=250 OpReturn=253 OpGroupNonUniformShuffleXor=346 OpAtomicFAddEXT=6035
""")

CAPABILITIES = _numbered("""
    Shader=1 Float64=10 Int64=11 Int64Atomics=12 Int16=22 Int8=39 ImageQuery=50 GroupNonUniformShuffle=65
    StorageBuffer16BitAccess=4433 StorageBuffer8BitAccess=4448 SignedZeroInfNanPreserve=4466 RoundingModeRTE=4467
    PhysicalStorageBufferAddresses=5347 AtomicFloat32AddEXT=6033 AtomicFloat64AddEXT=6034
""")

#: The instructions of the set GLSL.std.450.
EXTENDED = _numbered("""
    RoundEven=2 Trunc=3 FAbs=4 SAbs=5 Floor=8 Ceil=9 Sqrt=31 InverseSqrt=32 UMin=38 SMin=39 UMax=41 SMax=42 Fma=50
    FindUMsb=75 NMin=79 NMax=80
""")

#: Every other word. No two kinds of operand share one of these with different numbers.
ENUMERANTS = _numbered("""
    PhysicalStorageBuffer64=5348 GLSL450=1 GLCompute=5 LocalSize=17 SignedZeroInfNanPreserve=4461
    RoundingModeRTE=4462 UniformConstant=0 Input=1 Workgroup=4 Private=6 Function=7 PushConstant=9
    PhysicalStorageBuffer=5349 Block=2 BuiltIn=11 NonWritable=24 Binding=33 DescriptorSet=34 Offset=35
    NoContraction=42 NoSignedWrap=4469 NumWorkgroups=24 WorkgroupId=26 LocalInvocationId=27 None=0 Aligned=2
    Volatile=1 PartialCount=256 3D=2 Unknown=0 Lod=2
""")
