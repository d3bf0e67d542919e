spirv.module Physical64 OpenCL requires #spirv.vce<v1.3, [GenericPointer, Vector16], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.ConvertUToPtr %0 : i32 to !spirv.ptr<!spirv.struct<spirv_struct_1, (!spirv.ptr<!spirv.struct<spirv_struct_1>, CrossWorkgroup>)>, CrossWorkgroup>
    %2 = spirv.AccessChain %1[%0] : !spirv.ptr<!spirv.struct<spirv_struct_1, (!spirv.ptr<!spirv.struct<spirv_struct_1>, CrossWorkgroup>)>, CrossWorkgroup>, i32 -> !spirv.ptr<!spirv.ptr<!spirv.struct<spirv_struct_1, (!spirv.ptr<!spirv.struct<spirv_struct_1>, CrossWorkgroup>)>, CrossWorkgroup>, CrossWorkgroup>
    spirv.Return
  }
  spirv.EntryPoint "Kernel" @main
}
