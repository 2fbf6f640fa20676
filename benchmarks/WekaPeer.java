import java.io.BufferedReader;
import java.io.FileReader;
import weka.classifiers.Classifier;
import weka.core.AdditionalMeasureProducer;
import weka.core.Instances;

/** Arguments: a classifier, the seconds to spend on each timing, then pairs of training and test files. */
public class WekaPeer {
    static Instances read(String path) throws Exception {
        Instances rows = new Instances(new BufferedReader(new FileReader(path)));
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }

    public static void main(String[] arguments) throws Exception {
        for (int at = 2; at < arguments.length; at += 2) {
            Instances training = read(arguments[at]), test = read(arguments[at + 1]);
            Classifier model;
            double best = Double.MAX_VALUE, spent = 0;
            do {
                model = (Classifier) Class.forName(arguments[0]).getConstructor().newInstance();
                long started = System.nanoTime();
                model.buildClassifier(training);
                double took = (System.nanoTime() - started) / 1e9;
                best = Math.min(best, took);
                spent += took;
            } while (spent < Double.parseDouble(arguments[1]));
            int right = 0;
            for (int row = 0; row < test.numInstances(); row++) {
                if (model.classifyInstance(test.instance(row)) == test.instance(row).classValue()) right++;
            }
            double rules = ((AdditionalMeasureProducer) model).getMeasure("measureNumRules");
            System.out.println(best + " " + (double) right / test.numInstances() + " " + rules);
        }
    }
}
