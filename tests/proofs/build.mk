SOURCES += $(wildcard tests/proofs/*.c)
PROOFS := prove-ram prove-virtq prove-virtq-ends prove-token_bucket

CBMC_SAFETY := --bounds-check --pointer-check --pointer-overflow-check --signed-overflow-check \
	--unsigned-overflow-check --undefined-shift-check --div-by-zero-check

prove-ram prove-token_bucket: CBMC_FLAGS = $(CBMC_SAFETY) --conversion-check
# Two hops in each table, as the induction needs. Ring positions are cut to 16 bits on purpose.
prove-virtq: CBMC_FLAGS = $(CBMC_SAFETY) --unwind 2 --no-unwinding-assertions --arrays-uf-always
# Every hop, which takes a smaller queue. A loop that could go round once more fails the proof.
prove-virtq-ends: CBMC_FLAGS = -DONLY_TERMINATION -DVIRTQ_SIZE_MAX=16 --unwind 17 \
	--no-standard-checks --no-assertions --unwinding-assertions --slice-formula

.PHONY: prove $(PROOFS)
prove: $(PROOFS)

$(PROOFS): prove-%:
	@mkdir -p build/proofs
	@cbmc=$$(command -v cbmc || { own=$$(tools/borrow-program trixie cbmc cbmc) && echo "$$own/cbmc"; }) && \
	log=build/proofs/$*.log && \
	if "$$cbmc" -I. -D_GNU_SOURCE --drop-unused-functions $(CBMC_FLAGS) \
		tests/proofs/$(*:-ends=).c >$$log 2>&1; \
	then echo "proved $*: $$(grep -c ': SUCCESS$$' $$log) properties"; \
	else grep -E 'FAIL|rror' $$log; echo "See $$log"; exit 1; fi
