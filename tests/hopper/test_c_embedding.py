"""Embedding Heddle: the C API on Hopper."""

from ctypes import byref, c_size_t, c_uint64, memmove

import c_api
import numpy as np
import pytest
from c_embedding import E4M3, SCALAR_SCALE, Arguments, Card, Embedding, Problem, operands
from hopper import stand_in


class CudaCard(Card):
    where = "cuda"

    def __init__(self, torch):
        super().__init__(c_api.CUDA)
        self.torch = torch

    def put(self, array):
        self.kept.append(
            memory := self.torch.empty(array.nbytes + 256, dtype=self.torch.uint8, device=self.where)
        )
        start = -memory.data_ptr() % 256
        memory[start : start + array.nbytes] = self.torch.from_numpy(
            np.frombuffer(bytearray(array.tobytes()), np.uint8)
        )
        return memory.data_ptr() + start

    def read(self, address, count):
        (memory,) = (x for x in self.kept if 0 <= address - x.data_ptr() < len(x))
        return memory[address - memory.data_ptr() :][:count].cpu().numpy()


class StandInCard(Card):
    """The interpreter knows the exact ends only of its own allocations. An access beyond them is a fault."""

    where = "cpu"

    def put(self, array):
        address = c_uint64()
        assert stand_in.driver().cuMemAlloc_v2(byref(address), c_size_t(array.nbytes)) == 0
        self.kept.append(address)
        return memmove(address.value, array.tobytes(), array.nbytes)


class TestHopper(Embedding):
    @pytest.fixture
    def card(self, torch, device):
        if device == "cuda":
            yield CudaCard(torch)
            return
        yield (card := StandInCard(c_api.CUDA))
        for address in card.kept:
            stand_in.driver().cuMemFree_v2(address)

    @pytest.mark.parametrize("output", [c_api.F16, c_api.F32])
    def test_many_tiles_need_no_workspace(self, card, output):
        size = (4096, 4096, 16) if card.where == "cuda" else (3072, 3072, 16)
        fields = {"type_d": output, "solution": b"BlockTile=[64, 64], PingPong=False"}
        assert card.plan(*size, **fields).workspace_bytes > 0
        plan = card.plan(*size, **fields, workspace_limit=0)
        a, b, product = operands(*size)
        like = product.astype(np.float16 if output == c_api.F16 else np.float32)
        np.testing.assert_array_equal(card.multiply(plan, a, b, like, workspace=None), like)

    def test_a_plan_finds_what_was_compiled_ahead(self, card):
        if card.where != "cpu":
            pytest.skip("only the stand-in driver counts what it compiles")
        state, sizes = (
            stand_in.State.in_dll(stand_in.driver(), "stand_in"),
            [(256, n, 384) for n in (1, 2, 300)],
        )
        fields = {"type_d": E4M3, "scale_d": SCALAR_SCALE, "activation": 6}  # no other test has this type
        card.plan(8, 8, 8)
        before = state.loaded_libraries
        card.compile_ahead(*(card.problem(*size, **fields) for size in sizes))
        assert (compiled := state.loaded_libraries) > before
        for size in sizes:
            card.plan(*size, **fields)
        assert state.loaded_libraries == compiled

    def test_each_candidate_reads_pointer_arrays(self, card):
        """A is not transposed. On a GPU there are several waves of tiles."""
        m, n, k = (2048, 1536, 512) if card.where == "cuda" else (264, 136, 128)
        a, b, product = operands(m, n, k, 3)
        expected = product.astype(np.float16)

        def array_of(addresses):
            return card.put(np.array(addresses, np.uint64))

        inputs = {"a": array_of([card.put(x.T) for x in a]), "b": array_of([card.put(x) for x in b])}
        for plan in card.candidates(4, m, n, k, batch=3, transpose_a=0, type_d=c_api.F16, pointer_arrays=1):
            assert plan.workspace_bytes >= a.nbytes + b.nbytes  # TMA reads copies
            d = [card.put(np.zeros_like(x)) for x in expected]
            card.launch(plan, d=array_of(d), **inputs)
            np.testing.assert_array_equal([card.get(address, expected[0]) for address in d], expected)

    @pytest.mark.parametrize("route", ["LoadRouteA", "LoadRouteB", "StoreRoute"])
    def test_tma_is_refused_for_pointer_arrays(self, card, route):
        with pytest.raises(c_api.Failure, match=f"{route} TMA cannot be used with pointer arrays"):
            card.plan(
                64, 64, 64, batch=2, type_d=c_api.F16, pointer_arrays=1, solution=f"{route}=TMA".encode()
            )

    def test_a_short_pointer_array_is_a_fault_in_the_interpreter(self, card):
        if card.where != "cpu":
            pytest.skip("a GPU may not notice, and does not recover if it does")
        a, b, product = operands(8, 8, 8)
        plan = card.plan(8, 8, 8, batch=2, pointer_arrays=1)
        for short in "abd":
            arrays = {
                name: card.put(np.array([card.put(x) for _ in range(1 if name == short else 2)], np.uint64))
                for name, x in {"a": a, "b": b, "d": product}.items()
            }
            with pytest.raises(c_api.Failure, match="8 bytes at 8 are outside an allocation of 8 bytes"):
                card.launch(plan, **arrays)


@pytest.mark.gpu
def test_a_graph_reads_alpha_and_clears_amax_at_each_replay(torch, monkeypatch):
    monkeypatch.setattr(c_api, "Problem", Problem)
    monkeypatch.setattr(c_api, "Arguments", Arguments)
    m, n, k, fp8 = 4096, 4000, 512, torch.float8_e4m3fn
    a, b = (torch.randint(-2, 3, (rows, k), device="cuda").to(fp8) for rows in (m, n))
    d, product = torch.empty(n, m, device="cuda", dtype=fp8), b.float() @ a.float().T
    alpha, scale, amax = (torch.full((1,), 2.0, device="cuda") for _ in range(3))
    fields = {"type_a": E4M3, "type_b": E4M3, "type_d": E4M3, "scale_d": SCALAR_SCALE}
    plan = Card(c_api.CUDA).plan(m, n, k, **fields, amax=1, device_alpha=1, workspace_limit=0)
    tensors = {"a": a, "b": b, "d": d, "device_alpha": alpha, "scale_d": scale, "amax": amax}
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        plan.launch(
            torch.cuda.current_stream().cuda_stream, **{name: x.data_ptr() for name, x in tensors.items()}
        )
    for value in (4, 0.5):
        alpha.fill_(value)
        graph.replay()
        assert torch.equal(d.float(), (2 * value * product).clamp(-448, 448).to(fp8).float())
        assert amax == value * product.abs().max()
