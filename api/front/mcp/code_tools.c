#include "api/front/mcp/tools.h"
#include "lib/base/ends.h"

#define RESULTS_MAX 20
#define TIMEOUT_MS_DEFAULT 60000

json_t *tool_execute(struct tool_use *use, json_t *arguments)
{
	json_t *run = use_ask(use, "executeCode", json_incref(arguments));

	return run ? result_with_text(json_incref(run), buffer_text(&use->body),
				      given(run, "error"))
		   : NULL;
}

/* Its start and its end. */
static json_t *shortened(const json_t *text, bool *is_cut)
{
	struct ends ends = { 0 };

	ends_append(&ends, TOOL_OUTPUT_MAX, json_string_value(text) ?: "",
		    json_string_length(text));

	autobuffer struct buffer kept = ends_join(&ends, true);

	*is_cut |= !!ends.left_out;
	ends_free(&ends);
	return json_from_bytes(buffer_text(&kept), kept.len);
}

static json_t *picture_in(const json_t *shown)
{
	return given(shown, "png") ?: given(shown, "jpeg");
}

static json_t *present_texts(const json_t *run)
{
	json_t *texts = json_array(), *error = given(run, "error"), *each;
	bool is_cut = flag_or(run, "truncated", false) ||
		      json_array_size(given(run, "results")) > RESULTS_MAX;
	size_t i;

	json_array_foreach(given(run, "results"), i, each) {
		json_t *text = given(each, "markdown") ?: given(each, "text");

		if (i < RESULTS_MAX && !picture_in(each))
			json_array_append_new(texts,
					      shortened(text ?: given(each, "html"), &is_cut));
	}

	json_t *shown = json_pack(
		"{so so so so? sb}", "stdout", shortened(given(run, "stdout"), &is_cut), "stderr",
		shortened(given(run, "stderr"), &is_cut), "results", texts, "error",
		error ? shortened(given(error,
					*text_field(error, "traceback") ? "traceback" : "value"),
				  &is_cut)
		      : NULL,
		"timedOut", flag_or(run, "timedOut", false));

	json_object_set_new(shown, "truncated", json_boolean(is_cut));
	return shown;
}

/* A model gets each result in one form: a picture, or text. */
json_t *tool_run_code(struct tool_use *use, json_t *arguments)
{
	json_t *each;
	size_t i;

	json_object_set_new(arguments, "timeoutMs",
			    json_integer(number_or(arguments, "timeoutMs", TIMEOUT_MS_DEFAULT)));

	json_t *run = use_ask(use, "runCode", json_incref(arguments));
	json_t *result =
		run ? result_with_text(present_texts(run), NULL, given(run, "error")) : NULL;

	json_array_foreach(given(run, "results"), i, each)
		if (i < RESULTS_MAX && picture_in(each))
			result_add_picture(result, given(each, "png") ? "image/png" : "image/jpeg",
					   json_incref(picture_in(each)));
	return result;
}
