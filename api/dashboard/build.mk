DASHBOARD_FILES := $(wildcard api/dashboard/*.* api/dashboard/*/*.*)
DASHBOARD_ENTRIES := app.ts xterm.ts desktop.ts style.css index.html desktop.html icon.svg

build/dashboard/app.js: $(DASHBOARD_FILES) $(wildcard package-lock.json)
	$(call step,BUNDLE) modules=$$(tools/node-modules build) && NODE_PATH=$$modules \
		"$$modules/.bin/esbuild" $(addprefix api/dashboard/,$(DASHBOARD_ENTRIES)) --outdir=$(@D) \
		--bundle --minify --format=esm --target=es2022 \
		--loader:.html=copy --loader:.svg=copy --log-level=warning && touch $@

# It embeds them.
$(call in_every_tree,api/front/pages/pages.c): build/dashboard/app.js
