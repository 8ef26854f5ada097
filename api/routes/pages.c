/* The files of the dashboard and of the desktop's page, which are built into the program. */
#include "api/routes/router.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/embed.h"
#include "lib/base/text.h"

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
	answer_error(exchange, 404, "there is no such page; the dashboard is at /dashboard/");
}

void route_to_dashboard(struct request *request)
{
	exchange_answer(request->exchange, 302, "Location: /dashboard/\r\n", NULL, 0);
}

void route_dashboard_file(struct request *request)
{
	const char *name = text_or_null(request->params[0]) ?: "index.html";
	const char *site = http_header(&request->exchange->request, "Sec-Fetch-Site") ?: "none";
	bool is_sent_here = !text_equal(site, "none") && !text_equal(site, "same-origin");

	/* With any query the page asks before it uses a link, which may be to a stranger's account.
	 */
	if (is_sent_here && text_equal(name, "index.html") && !json_object_size(request->query))
		exchange_answer(request->exchange, 302, "Location: /dashboard/?from=elsewhere\r\n",
				NULL, 0);
	else
		answer_file(request->exchange, name);
}

void route_desktop_page(struct request *request)
{
	answer_file(request->exchange, "desktop.html");
}
