/* No text in a template's steps may add a line to its Dockerfile. */
#include "api/front/e2b/dockerfile.h"
#include "api/model/json_values.h"
#include "tests/fuzz/fuzz.h"

static void run(struct input *input)
{
	autojson json_t *steps = json_loadb((const char *)input->data, input->len, 0, NULL);
	__attribute__((cleanup(dockerfile_free))) struct dockerfile file;
	size_t lines = 0;

	if (dockerfile_write(&file, "base", "user", steps, &(struct error){ 0 }) < 0)
		return;
	for (size_t i = 0; i < file.text.len; i++)
		lines += file.text.data[i] == '\n' || file.text.data[i] == '\r';
	require(lines == json_array_size(file.step_of) + 2 * json_object_size(file.hashes));
	require(!strstr(file.text.data, "\\\n"));
}

static void make_seeds(void)
{
	seed_text("[{'type':'RUN','args':['a\\nb','root'],'force':true},{'type':'USER','args':['u:"
		  "g']},"
		  "{'type':'ENV','args':['A','\\\\','B','$A']},{'type':'WORKDIR','args':['/a']},"
		  "{'type':'COPY','args':['a/*','b','u','755'],'filesHash':'1'}]");
	seed_finish();
}

FUZZ_TARGET("steps", run, make_seeds)
