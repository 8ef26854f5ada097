build/gen/e2b_inputs.json: api/front/e2b/inputs.yaml
	$(call step,GEN) $(PYTHON) -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))' <$< >$@

# They embed these.
$(call in_every_tree,api/front/e2b/routes.c): build/gen/e2b_inputs.json
$(call in_every_tree,api/front/e2b/dockerfile.c): api/front/e2b/provision.sh
