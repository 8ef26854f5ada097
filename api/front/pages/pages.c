#include "api/front/pages/pages.h"

#include "api/front/pages/page_calls.h"
#include "api/front/v1/answers.h"
#include "lib/base/embed.h"

/* The files of the dashboard and of the desktop's page, which are built into the program. */

/* With no Trusted Types policy allowed, no string can become markup or a script. */
#define POLICY                                                                                     \
	"Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "       \
	"img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "    \
	"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n"     \
	"Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Resource-Policy: same-origin\r\n" \
	"Referrer-Policy: same-origin\r\nX-Content-Type-Options: nosniff\r\n"                      \
	"Cache-Control: no-cache\r\n"

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"
#define PAGE_FILES(X)                         \
	X(index_html, "index.html", HTML)     \
	X(desktop_html, "desktop.html", HTML) \
	X(app_js, "app.js", SCRIPT)           \
	X(xterm_js, "xterm.js", SCRIPT)       \
	X(desktop_js, "desktop.js", SCRIPT)   \
	X(style_css, "style.css", "text/css") \
	X(icon_svg, "icon.svg", "image/svg+xml")

#define EMBED(symbol, name, type) EMBED_FILE(symbol, "build/dashboard/" name)
#define LIST(symbol, name, type) { name, type, symbol, symbol##_end },

PAGE_FILES(EMBED)

static const struct page_file {
	const char *name, *type, *start, *end;
} files[] = { PAGE_FILES(LIST) };

static void answer_file(struct exchange *exchange, const char *name)
{
	for (const struct page_file *file = files; file < files + ARRAY_SIZE(files); file++) {
		if (!text_equal(file->name, name))
			continue;

		autofree char *headers = xasprintf("Content-Type: %s\r\n" POLICY, file->type);

		exchange_answer(exchange, 200, headers, file->start,
				(uintptr_t)file->end - (uintptr_t)file->start);
		return;
	}
	http_refuse(exchange,
		    &(struct failure){
			    FAULT_NOT_FOUND,
			    .message = "there is no such page; the dashboard is at /dashboard/" });
}

static void redirect(struct exchange *exchange, const char *header)
{
	exchange_answer(exchange, 302, header, NULL, 0);
}

/* The server allows it no body. */
static void serve_file(struct exchange *exchange, bool complete)
{
	const char *target = buffer_text(&exchange->request.target);
	const char *site = http_header(&exchange->request, "Sec-Fetch-Site") ?: "none";
	bool is_sent_here = !text_equal(site, "none") && !text_equal(site, "same-origin");
	autofree char *path = xstrndup(target, strcspn(target, "?"));
	const char *name = text_after(path, "/dashboard/"), *query = target + strlen(path);

	name = name && !*name ? "index.html" : name;

	if (text_equal(path, "/desktop/"))
		answer_file(exchange, "desktop.html");
	else if (!name)
		redirect(exchange, "Location: /dashboard/\r\n");
	/* With any query the page asks before it uses a link, which may be to a stranger's account.
	 */
	else if (is_sent_here && text_equal(name, "index.html") && !query[strspn(query, "?&=")])
		redirect(exchange, "Location: /dashboard/?from=elsewhere\r\n");
	else
		answer_file(exchange, name);
}

bool pages_serve(struct core *core, struct exchange *exchange)
{
	static const char *const patterns[] = { "/", "/dashboard", "/dashboard/", "/dashboard/{}",
						"/desktop/" };
	static const struct exchange_ops ops = { .on_body = serve_file };
	char in_path[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];

	for (size_t i = 0; exchange->request.llhttp.method == HTTP_GET && i < ARRAY_SIZE(patterns);
	     i++)
		if (http_match(patterns[i], buffer_text(&exchange->request.target), in_path))
			exchange->ops = &ops;
	return exchange->ops || page_calls_serve(core, exchange);
}
