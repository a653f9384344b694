#include "lib/languages/known.h"

#include "lib/base/text.h"

#include <fnmatch.h>

const struct language languages[LANGUAGE_COUNT] = {
    [LANGUAGE_PYTHON] = { "Python", "[python]", "?(lib)python[23]*", "_PyEval_EvalFrameDefault", "*", true },
    [LANGUAGE_JAVASCRIPT] = { "JavaScript", "[javascript]", "@(node|nodejs|libnode.so*)",
                              "_ZN4node5StartEiPPc",
                              "Builtins_@(CEntry|JSEntry|JSRunMicrotasks|Interpreter)*", true,
                              (const char *const[]){ "v8dbg_", "_ZN2v88internal7Version",
                                                     "_ZN2v87Isolate9InContext",
                                                     "_ZN2v88internal11interpreter9Bytecodes", NULL },
                              "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE" },
    [LANGUAGE_JAVA] = { "Java", "[java]", "libjvm.so", "AsyncGetCallTrace", "*JavaCalls*", false, NULL,
                        NULL },
};

enum language_id language_of_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (enum language_id id = 0; slash && id < LANGUAGE_COUNT; id++)
        if (languages[id].name && fnmatch(languages[id].file_names, slash + 1, FNM_EXTMATCH) == 0)
            return id;
    return LANGUAGE_NONE;
}

enum language_id language_of_frame_file(const char *file)
{
    for (enum language_id id = 0; *file == '[' && id < LANGUAGE_COUNT; id++)
        if (languages[id].name && text_equal(languages[id].frame_file, file))
            return id;
    return LANGUAGE_NONE;
}

enum frame_role language_role_of(enum language_id language, const char *name)
{
    if (language == LANGUAGE_NONE)
        return ROLE_PLAIN;
    return fnmatch(languages[language].scaffolding, name ?: "", FNM_EXTMATCH) == 0 ? ROLE_SCAFFOLDING
                                                                                   : ROLE_RUNTIME;
}
