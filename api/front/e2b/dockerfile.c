#include "api/front/e2b/dockerfile.h"

#include <limits.h>

#include "api/model/fault.h"
#include "api/model/helper_protocol.h"
#include "api/model/json_values.h"
#include "lib/base/embed.h"
#include "lib/base/random.h"

#define USUAL_USER "user"
#define USER_LENGTH_MAX 64
#define HASH_LENGTH_MAX 128
#define LOGIN_SHELL "SANDBOXER_PATH=$PATH exec \"$(command -v bash || echo sh)\" -l -c "
#define MAKE_FOLDER "[ -d \"$0\" ] || { mkdir -p \"$0\" && chown \"$1\" \"$0\"; }"

EMBED_FILE(provision_script, "api/front/e2b/provision.sh")

char *dockerfile_login_command(const char *command)
{
	autobuffer struct buffer line = { 0 };

	buffer_printf(&line, LOGIN_SHELL "'");
	for (; *command; command++)
		buffer_append(&line, *command == '\'' ? "'\\''" : command,
			      *command == '\'' ? 4 : 1);
	return xasprintf("%s'", line.data);
}

static void put(struct dockerfile *file, size_t step, const char *verb, const char *rest)
{
	buffer_printf(&file->text, "%s %s\n", verb, rest);
	json_array_append_new(file->step_of, json_integer(step));
}

/* Takes words over. In this form, any text stays on its line. */
static void put_words(struct dockerfile *file, size_t step, const char *verb, json_t *words)
{
	autofree char *text = json_dumps(words, JSON_COMPACT);

	put(file, step, verb, text);
	json_decref(words);
}

static void put_run(struct dockerfile *file, size_t step, const char *user, json_t *words)
{
	bool is_another = !text_equal(user, file->user);

	if (is_another)
		put(file, step, "USER", user);
	put_words(file, step, "RUN", words);
	if (is_another)
		put(file, step, "USER", file->user);
}

static void put_user(struct dockerfile *file, size_t step, const char *user)
{
	autofree char *name = xstrndup(user, strcspn(user, ":"));

	if (!file->is_provided || (!text_equal(name, "root") && !text_equal(name, USUAL_USER))) {
		put(file, step, "USER", "0");
		put_words(
			file, step, "RUN",
			json_pack("[sssss]", "/bin/sh", "-c", provision_script, "provision", name));
	}
	put(file, step, "USER", user);
	file->is_provided = true;
	free(file->user);
	file->user = xstrdup(user);
}

/* Variables in it are expanded, as they are by E2B. */
static int quote(struct buffer *out, const char *text, struct error *err)
{
	if (strpbrk(text, "\r\n"))
		return fault_set(err, FAULT_INVALID,
				 "a template's variable or folder can have no line break; write it "
				 "to a file instead");
	buffer_append(out, "\"", 1);
	for (; *text; text++)
		buffer_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
	buffer_append(out, "\"", 1);
	return 0;
}

static const char *argument(const json_t *step, size_t index)
{
	return json_string_value(json_array_get(given(step, "args"), index)) ?: "";
}

static int put_variables(struct dockerfile *file, size_t number, const json_t *step,
			 struct error *err)
{
	autobuffer struct buffer pairs = { 0 };

	for (size_t i = 0; i < json_array_size(given(step, "args")); i += 2) {
		if (!text_is_name(argument(step, i), NAME_MAX, "_.-"))
			return fault_set(err, FAULT_INVALID,
					 "a variable's name has letters, digits, '_', '.' and '-'");
		buffer_printf(&pairs, "%s%s=", i ? " " : "", argument(step, i));
		if (quote(&pairs, argument(step, i + 1), err) < 0)
			return -1;
	}
	put(file, number, "ENV", buffer_text(&pairs));
	return 0;
}

static int put_folder(struct dockerfile *file, size_t number, const char *folder, struct error *err)
{
	autobuffer struct buffer quoted = { 0 };

	if (quote(&quoted, folder, err) < 0)
		return -1;
	if (!text_equal(file->user, "root") && !strchr(folder, '$'))
		put_run(file, number, "0",
			json_pack("[sssss]", "/bin/sh", "-c", MAKE_FOLDER, folder, file->user));
	put(file, number, "WORKDIR", quoted.data);
	return 0;
}

/* An upload has only what matched, so for a pattern all that is below its fixed start is copied. */
static int put_copy(struct dockerfile *file, size_t number, const json_t *step, const char *owner,
		    struct error *err)
{
	const char *source = argument(step, 0), *mode = argument(step, 3),
		   *hash = text_field(step, "filesHash");
	size_t fixed = strcspn(source, "*?[{");
	bool is_pattern = source[fixed];

	if (!text_is_name(hash, HASH_LENGTH_MAX, "") || strlen(mode) > 4 ||
	    mode[strspn(mode, "01234567")])
		return fault_set(err, FAULT_INVALID,
				 "a copy needs its files' hash, and any mode in octal");
	while (is_pattern && fixed && source[fixed - 1] != '/')
		fixed--;
	json_object_set_new(file->hashes, hash, json_true());

	autofree char *verb = xasprintf("COPY --from=upload-%s --chown=%s%s%s", hash, owner,
					*mode ? " --chmod=" : "", mode);

	put_words(file, number, verb,
		  json_pack("[s+% s+]", "/", source, fixed, argument(step, 1),
			    is_pattern ? "/" : ""));
	return 0;
}

static int put_step(struct dockerfile *file, size_t number, const json_t *step, struct error *err)
{
	const char *type = text_field(step, "type");
	const char *named = text_equal(type, "USER")   ? argument(step, 0)
			    : text_equal(type, "RUN")  ? argument(step, 1)
			    : text_equal(type, "COPY") ? argument(step, 2)
						       : "";
	autofree char *user = xstrdup(*named ? named : file->user);
	char unique[] = "SANDBOXER_ANEW=0123456789abcdef";

	if (!text_is_name(user, USER_LENGTH_MAX, "_.-:") || *user == '-')
		return fault_set(err, FAULT_INVALID,
				 "a user's name has letters, digits, '_', '.' and '-'");
	random_hex(strchr(unique, '=') + 1, MACHINE_ID_DIGITS);
	if (flag_or(step, "force", false))
		put(file, number, "ARG", unique);
	if (text_equal(type, "ENV"))
		return put_variables(file, number, step, err);
	if (text_equal(type, "WORKDIR"))
		return put_folder(file, number, argument(step, 0), err);
	if (text_equal(type, "COPY"))
		return put_copy(file, number, step, user, err);
	if (text_equal(type, "USER"))
		put_user(file, number, user);
	else
		put_run(file, number, user,
			json_pack("[ssss]", "/bin/sh", "-c", LOGIN_SHELL "\"$0\"",
				  argument(step, 0)));
	return 0;
}

int dockerfile_write(struct dockerfile *file, const char *image, const char *user,
		     const json_t *steps, struct error *err)
{
	struct buffer whole = { 0 };
	const char *hash;
	json_t *each;
	size_t i;

	*file = (struct dockerfile){
		.hashes = json_object(), json_array(), xstrdup(user ?: "root"), .is_provided = user
	};
	put(file, 0, "FROM", image);
	if (!user) {
		put_user(file, 0, USUAL_USER);
		put(file, 0, "WORKDIR", "/home/" USUAL_USER);
	}
	json_array_foreach(steps, i, each)
		if (put_step(file, i + 1, each, err) < 0)
			return error_prefix(err, "step %zu", i + 1);
	json_object_foreach(file->hashes, hash, each)
		buffer_printf(&whole, "FROM scratch AS upload-%s\nADD %s /\n", hash, hash);
	buffer_append(&whole, file->text.data, file->text.len);
	buffer_free(&file->text);
	file->text = whole;
	return 0;
}

void dockerfile_free(struct dockerfile *file)
{
	buffer_free(&file->text);
	json_decref(file->hashes);
	json_decref(file->step_of);
	free(file->user);
}
