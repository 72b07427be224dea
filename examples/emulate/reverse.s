; Two waves reverse 128 numbers through the LDS. The result is right in the emulator, and often on a card,
; but a wait is missing before the barrier.
.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
.text
.globl reverse
.p2align 8
.type reverse,@function
reverse:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_sub_u32 v2, 508, v1
  ds_write_b32 v1, v0
  ; s_waitcnt lgkmcnt(0)
  s_barrier
  ds_read_b32 v3, v2
  s_waitcnt lgkmcnt(0)
  global_store_dword v1, v3, s[2:3]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel reverse
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 512
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 4
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
