/* A library with a function that makes no frame. */
static volatile unsigned long sink;

void leaf(void);
void leaf(void)
{
    for (int i = 0; i < 300000; i++)
        sink = sink * 31 + 7;
}
